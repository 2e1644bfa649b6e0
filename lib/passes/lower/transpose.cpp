#include "passes/lower/transpose.hpp"

#include <algorithm>
#include <bit>
#include <functional>
#include <map>
#include <numeric>
#include <utility>

namespace kiln::detail::passes {
namespace {

using kernel::Builder;
using kernel::Value;
using Vectors = std::vector<Value>;

/// Reads the array as a matrix with that many columns, and gives its transpose.
Vectors transposed(Builder& b, const Vectors& vectors, int columns) {
  const int rows = b.lanes(vectors[0]) * static_cast<int>(vectors.size()) / columns;
  std::vector<int> sources(static_cast<std::size_t>(rows) * columns);
  for (int i = 0; i < rows * columns; ++i) sources[i] = (i % rows * columns) + (i / rows);
  return rearrange(b, vectors, sources);
}

/// Interleaves within each 16 bytes and then swaps such blocks, as a CPU does in one instruction.
Vectors transposed_square(Builder& b, Vectors vectors) {
  const int lanes = b.lanes(vectors[0]);
  const int block = std::min(lanes, 16 / size_of(b.type(vectors[0]).element));
  // `source` gives where a lane of the lower or the upper vector of a pair comes from.
  const auto mix_pairs = [&](int distance, const std::function<int(int, int)>& source) {
    const Vectors old = vectors;
    for (int i = 0; i < lanes; ++i) {
      std::vector<int> pattern(lanes);
      for (int lane = 0; lane < lanes; ++lane) pattern[lane] = source(lane, i / distance % 2);
      vectors[i] = b.permute(old[i & ~distance], old[i | distance], std::move(pattern));
    }
  };
  for (int distance = block / 2; distance > 0; distance /= 2) {
    mix_pairs(distance, [&](int lane, int upper) {
      return (lane % 2 * lanes) + (lane - (lane % block)) + (upper * block / 2) +
             (lane % block / 2);
    });
  }
  for (int distance = block; distance < lanes; distance *= 2) {
    mix_pairs(distance, [&](int lane, int upper) {
      return (lane / distance % 2 * lanes) + (lane & ~distance) + (upper * distance);
    });
  }
  return vectors;
}

}  // namespace

Vectors rearrange(Builder& b, const Vectors& vectors, const std::vector<int>& sources) {
  const int lanes = b.lanes(vectors[0]);
  Vectors result;
  for (int start = 0; start < std::ssize(sources); start += lanes) {
    std::map<int, std::vector<int>> takers;  // for each input, the lanes that take from it
    for (int lane = 0; lane < lanes; ++lane) takers[sources[start + lane] / lanes].push_back(lane);

    auto input = takers.begin();
    Value gathered = vectors[input->first];
    std::vector<int> pattern(lanes);
    for (const int lane : input->second) pattern[lane] = sources[start + lane] % lanes;
    if (takers.size() == 1) gathered = b.permute(gathered, gathered, pattern);
    while (++input != takers.end()) {
      for (const int lane : input->second) pattern[lane] = lanes + (sources[start + lane] % lanes);
      gathered = b.permute(gathered, vectors[input->first], pattern);
      std::iota(pattern.begin(), pattern.end(), 0);
    }
    result.push_back(gathered);
  }
  return result;
}

// A power of two goes by halves, where each step has only two inputs.
Vectors to_columns(Builder& b, Vectors vectors) {
  const std::size_t count = vectors.size();
  if (std::cmp_equal(count, b.lanes(vectors[0]))) return transposed_square(b, std::move(vectors));
  if (!std::has_single_bit(count)) return transposed(b, vectors, static_cast<int>(count));
  for (std::size_t done = 1; done < count; done *= 2) vectors = transposed(b, vectors, 2);
  return vectors;
}

Vectors from_columns(Builder& b, Vectors columns) {
  const std::size_t count = columns.size();
  const int lanes = b.lanes(columns[0]);
  if (std::cmp_equal(count, lanes)) return transposed_square(b, std::move(columns));
  if (!std::has_single_bit(count)) return transposed(b, columns, lanes);
  for (std::size_t done = 1; done < count; done *= 2) {
    columns = transposed(b, columns, lanes * static_cast<int>(count) / 2);
  }
  return columns;
}

Vectors concatenate(Builder& b, Vectors vectors, int lanes) {
  while (b.lanes(vectors[0]) < lanes) {
    std::vector<int> pattern(static_cast<std::size_t>(2 * b.lanes(vectors[0])));
    std::iota(pattern.begin(), pattern.end(), 0);
    for (std::size_t i = 0; i < vectors.size(); i += 2) {
      vectors[i / 2] = b.permute(vectors[i], vectors[i + 1], pattern);
    }
    vectors.resize(vectors.size() / 2);
  }
  return vectors;
}

Value slice_lanes(Builder& b, Value vector, int first, int count) {
  if (count == b.lanes(vector) || b.lanes(vector) == 1) return vector;
  std::vector<int> pattern(count);
  std::iota(pattern.begin(), pattern.end(), first);
  return b.permute(vector, vector, std::move(pattern));
}

}  // namespace kiln::detail::passes
