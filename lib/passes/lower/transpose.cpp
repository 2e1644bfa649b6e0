#include "passes/lower/transpose.hpp"

#include <algorithm>
#include <bit>
#include <functional>
#include <map>
#include <numeric>
#include <span>
#include <utility>

namespace kiln::detail::passes {
namespace {

using kernel::Builder;
using kernel::Value;
using Vectors = std::vector<Value>;

/// Takes vectors as one long array. Element i of the result is its element `sources[i]`.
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

/// With an odd number of columns, each lane of the vectors holds one element of every column. So
/// each lane is rotated through the vectors, a bit of its distance at a time, and a vector then
/// needs only its own lanes in order (Catanzaro, Keller and Garland, 2014). That takes n log n
/// blends in place of n^2 permutations.
struct OddTranspose {
  OddTranspose(Builder& b, int count, int lanes) : b(b), count(count), lanes(lanes) {}

  [[nodiscard]] Vectors to_columns(std::span<const Value> vectors) const {
    Vectors columns(count);
    for (int i = 0; i < count; ++i) columns[i * lanes % count] = vectors[i];
    columns = rotated(std::move(columns), -1);
    for (int column = 0; column < count && count > 1; ++column) {
      std::vector<int> pattern(lanes);
      for (int row = 0; row < lanes; ++row) pattern[row] = ((row * count) + column) % lanes;
      columns[column] = b.permute(columns[column], columns[column], std::move(pattern));
    }
    return columns;
  }

  [[nodiscard]] Vectors from_columns(Vectors columns) const {
    for (int column = 0; column < count && count > 1; ++column) {
      std::vector<int> pattern(lanes);
      for (int row = 0; row < lanes; ++row) pattern[((row * count) + column) % lanes] = row;
      columns[column] = b.permute(columns[column], columns[column], std::move(pattern));
    }
    columns = rotated(std::move(columns), 1);
    Vectors vectors(count);
    for (int i = 0; i < count; ++i) vectors[i] = columns[i * lanes % count];
    return vectors;
  }

  /// Lane l of vector i comes from vector i + direction * l.
  [[nodiscard]] Vectors rotated(Vectors vectors, int direction) const {
    for (int distance = 1; distance < std::min(count, lanes); distance *= 2) {
      std::vector<int> blend(lanes);
      for (int lane = 0; lane < lanes; ++lane)
        blend[lane] = (lane % count & distance) != 0 ? lanes + lane : lane;
      const Vectors old = vectors;
      for (int i = 0; i < count; ++i)
        vectors[i] = b.permute(old[i], old[(i + count + (direction * distance)) % count], blend);
    }
    return vectors;
  }

  Builder& b;
  int count, lanes;
};

}  // namespace

// The odd factor of the count goes by rotations, and the rest by halves.
Vectors to_columns(Builder& b, Vectors vectors) {
  const int count = static_cast<int>(vectors.size());
  if (count == b.lanes(vectors[0])) return transposed_square(b, std::move(vectors));
  for (int done = 1; count % (2 * done) == 0; done *= 2) vectors = transposed(b, vectors, 2);
  const OddTranspose odd(b, count >> std::countr_zero(vectors.size()), b.lanes(vectors[0]));
  const int parts = count / odd.count;
  Vectors columns(count);
  for (int part = 0; part < parts; ++part) {
    const Vectors some = odd.to_columns(std::span(vectors).subspan(part * odd.count, odd.count));
    for (int i = 0; i < odd.count; ++i) columns[(i * parts) + part] = some[i];
  }
  return columns;
}

Vectors from_columns(Builder& b, Vectors columns) {
  const int count = static_cast<int>(columns.size());
  const int lanes = b.lanes(columns[0]);
  if (count == lanes) return transposed_square(b, std::move(columns));
  const OddTranspose odd(b, count >> std::countr_zero(columns.size()), lanes);
  const int parts = count / odd.count;
  Vectors vectors;
  for (int part = 0; part < parts; ++part) {
    Vectors some;
    for (int i = part; i < count; i += parts) some.push_back(columns[i]);
    for (const Value vector : odd.from_columns(std::move(some))) vectors.push_back(vector);
  }
  for (int done = 1; done < parts; done *= 2) vectors = transposed(b, vectors, lanes * count / 2);
  return vectors;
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
