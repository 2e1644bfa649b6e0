#include "passes/lower/memory.hpp"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <numeric>
#include <tuple>

#include "ir/support.hpp"
#include "passes/loops/sizes.hpp"
#include "passes/lower/transpose.hpp"

namespace kiln::detail::passes {
namespace {

/// A wider stride than this is a gather.
constexpr std::int64_t max_stride = 4;
/// The longest rows that are transposed as one dense block.
constexpr int most_dense_width = 32;

bool has_masked_loads(const ir::Target& target, DType dtype) {
  return target.vector_bytes == 64 || (target.vector_bytes == 32 && size_of(dtype) >= 4);
}

bool is_streamed(const Context& context, BufferId buffer) {
  return std::ranges::count(context.loops.streamed, buffer) > 0;
}

}  // namespace

bool are_one_vector(std::span<const Element> elements) {
  const Element& first = elements.front();
  std::int64_t offset = first.address.offset;
  return std::gcd(first.address.multiple, offset) % std::ssize(elements) == 0 &&
         std::ranges::all_of(elements, [&](const Element& it) {
           return it.address.base == first.address.base && it.address.offset == offset++ &&
                  it.mask == first.mask;
         });
}

Value Memory::base_of(const Affine& address) {
  return indexing_.widened(address.base == no_value ? context_.number(0) : address.base);
}

void Memory::load(BufferId buffer, std::vector<Element>& elements, int lanes, bool written) {
  const Buffer& source = context_.nest.buffers[buffer];
  const bool streaming = is_streamed(context_, buffer) && !written && !context_.target.simd;
  run({{.array = context_.array(buffer, written), .streaming = streaming}, &source, lanes, false},
      elements);
}

void Memory::store(BufferId buffer, std::vector<Element>& elements, int lanes) {
  const Buffer& target = context_.nest.buffers[buffer];
  // A CPU streams whole lines only, and is very slow where plain stores write other parts of them.
  const auto fills_a_vector = [&](const Element& it) {
    const Affine& at = it.address;
    return at.stride == 1 && (at.base == no_value || b_.lanes(at.base) == 1) &&
           (it.is_aligned || (at.multiple % lanes == 0 && at.offset % lanes == 0)) &&
           (it.mask == no_value || b_.lanes(it.mask) == 1);
  };
  const bool streaming =
      is_streamed(context_, buffer) &&
      (!context_.target.simd ||
       (target.aligned && lanes * size_of(target.dtype) >= least_streamed_bytes &&
        std::ranges::all_of(elements, fills_a_vector)));
  streamed_.erase(buffer);
  if (streaming) streamed_.insert(buffer);
  run({{.array = context_.array(buffer, true), .streaming = streaming}, &target, lanes, true},
      elements);
}

void Memory::combine(BufferId buffer, ScalarOp op, const std::vector<Element>& elements) {
  const Buffer& target = context_.nest.buffers[buffer];
  const bool has_vectors =
      op == ScalarOp::add && context_.target.adds_vectors_of(target.dtype) && target.aligned;
  const auto starts_vector = [&](std::size_t first) {
    return first + 4 <= elements.size() && are_one_vector(std::span(elements).subspan(first, 4));
  };
  for (std::size_t next = 0; next < elements.size();) {
    const Element& first = elements[next];
    const std::size_t end = next + (has_vectors && starts_vector(next) ? 4 : 1);
    Values values;
    for (; next < end; ++next) values.push_back(elements[next].value);
    b_.atomic(op, context_.array(buffer, true), indexing_.value(first.address),
              values.size() > 1 ? b_.pack(values) : first.value, first.mask);
  }
}

void Memory::run(const Job& job, std::vector<Element>& elements) {
  const auto key_of = [](const Element& element) {
    return std::tuple{element.address.base, element.address.stride, element.mask};
  };
  std::map<std::tuple<Value, std::int64_t, Value>, Family> families;
  for (Element& element : elements) families[key_of(element)][element.address.offset] = &element;

  for (const auto& [key, family] : families) {
    for (auto next = family.begin(); next != family.end();) {
      const bool simd = context_.target.simd;
      const Block block =
          simd ? crossing_block(job, family, next->first) : aligned_block(job, family, next->first);
      if (block.width == 1) {
        single(job, *next->second);
      } else if (simd) {
        crossing(job, family, block);
      } else {
        wide(job, family, block);
      }
      next = family.lower_bound(block.first + block.width);
    }
  }
  for (Element& element : elements)
    element.value = families[key_of(element)][element.address.offset]->value;
}

// A load may take a few elements that it does not need, if whole blocks are sure to exist.
Memory::Block Memory::aligned_block(const Job& job, const Family& family,
                                    std::int64_t offset) const {
  const Affine& address = family.begin()->second->address;
  for (int width = context_.target.vector_bytes / size_of(job.buffer->dtype); width > 1;
       width /= 2) {
    if (!job.buffer->aligned || address.multiple % width != 0) continue;
    const std::int64_t first = offset - floor_mod(offset, width);
    const auto needed =
        std::distance(family.lower_bound(offset), family.lower_bound(first + width));
    const bool spare =
        !job.is_store && job.buffer->count % width == 0 && needed > 1 && needed * 2 >= width;
    if (needed == width || spare) return {first, width};
  }
  return {offset};
}

void Memory::wide(const Job& job, const Family& family, Block block) {
  const Element& any = *family.begin()->second;
  kernel::Access access = job.access;
  access.aligned = true;
  const auto first = family.lower_bound(block.first);
  const auto last = family.lower_bound(block.first + block.width);
  if (job.is_store) {
    Values values;
    for (auto it = first; it != last; ++it) values.push_back(it->second->value);
    b_.store(access, base_of(any.address), block.first, b_.pack(std::move(values)), any.mask);
    return;
  }
  const Value vector = b_.load(access, base_of(any.address), block.first, block.width, any.mask);
  for (auto it = first; it != last; ++it) {
    it->second->value = b_.extract(vector, static_cast<int>(it->first - block.first));
  }
}

Memory::Block Memory::crossing_block(const Job& job, const Family& family,
                                     std::int64_t offset) const {
  const Element& any = *family.begin()->second;
  const bool irregular = any.address.base != no_value && b_.lanes(any.address.base) > 1;
  if (!irregular && std::abs(any.address.stride) <= 1) return {offset};
  int width = 1;
  while (width < std::max(most_dense_width, job.lanes) && family.contains(offset + width)) ++width;
  if (!irregular && width == any.address.stride) return {offset, width};
  width = std::min(width, job.lanes);
  return {offset, width < 4 ? 1 : static_cast<int>(std::bit_floor(static_cast<unsigned>(width)))};
}

// The block is a matrix with a row for each lane. If its rows touch, it is a few plain vectors.
void Memory::crossing(const Job& job, const Family& family, Block block) {
  const Affine& address = family.begin()->second->address;
  const Value base = base_of(address);
  const Value mask = family.begin()->second->mask;
  const bool dense = b_.lanes(base) == 1 && address.stride == block.width;
  const auto mask_of = [&](int piece) {
    if (mask == no_value || b_.lanes(mask) == 1) return mask;
    if (!dense) return b_.extract(mask, piece);
    std::vector<int> rows(job.lanes);
    for (int lane = 0; lane < job.lanes; ++lane)
      rows[lane] = ((piece * job.lanes) + lane) / block.width;
    return b_.permute(mask, mask, std::move(rows));
  };
  const int pieces = dense ? block.width : job.lanes;
  const int piece_lanes = dense ? job.lanes : block.width;
  const auto index_of = [&](int piece) {
    return dense || b_.lanes(base) == 1 ? base : indexing_.lane_of(base, piece);
  };
  const auto offset_of = [&](int piece) {
    return block.first + (piece * (dense ? job.lanes : address.stride));
  };
  const kernel::Access access{job.access.array};

  Values vectors;
  if (job.is_store) {
    for (int i = 0; i < block.width; ++i)
      vectors.push_back(b_.splat(family.at(block.first + i)->value, job.lanes));
    vectors = from_columns(b_, std::move(vectors));
    for (int piece = 0; piece < pieces; ++piece) {
      const int first = piece * piece_lanes;
      b_.store(access, index_of(piece), offset_of(piece),
               slice_lanes(b_, vectors[first / job.lanes], first % job.lanes, piece_lanes),
               mask_of(piece));
    }
    return;
  }
  for (int piece = 0; piece < pieces; ++piece) {
    vectors.push_back(
        b_.load(access, index_of(piece), offset_of(piece), piece_lanes, mask_of(piece)));
  }
  vectors = to_columns(b_, concatenate(b_, std::move(vectors), job.lanes));
  for (int i = 0; i < block.width; ++i) family.at(block.first + i)->value = vectors[i];
}

// The lanes before the wrap are one masked vector and the rest another, which costs far less than a
// gather.
Value Memory::load_across_wrap(const Job& job, const Element& element) {
  const Value starts = b_.sub(indexing_.value(element.address, job.lanes),
                              b_.lane_ids({context_.index_type, job.lanes}));
  const Value is_before = b_.equal(starts, b_.extract(starts, 0));
  const auto side = [&](int lane, Value is_there) {
    return b_.load(job.access, indexing_.widened(b_.extract(starts, lane)), 0, job.lanes,
                   b_.both(element.mask, is_there));
  };
  const Value before = side(0, is_before);
  return b_.select(is_before, before, side(job.lanes - 1, b_.negate(is_before)));
}

void Memory::single(const Job& job, Element& element) {
  const Affine& address = element.address;
  if (element.wraps_once && address.base != no_value && b_.lanes(address.base) > 1 &&
      has_masked_loads(context_.target, job.buffer->dtype)) {
    element.value = load_across_wrap(job, element);
    return;
  }
  kernel::Access access = job.access;
  Value index = base_of(address);
  int lanes = job.lanes;
  Value mask = element.mask;

  const bool lanes_differ =
      job.is_store && (b_.lanes(element.value) > 1 || (mask != no_value && b_.lanes(mask) > 1));
  if (b_.lanes(index) == 1 && address.stride == 0 && !lanes_differ) {
    lanes = 1;
    if (mask != no_value) mask = b_.any(mask);
  } else if (b_.lanes(index) == 1 && address.stride != 0 &&
             std::abs(address.stride) <= max_stride) {
    access.stride = static_cast<int>(address.stride);
  } else {
    index = b_.splat(indexing_.value({address.base, 0, 0, address.stride}, lanes), lanes);
  }
  access.aligned = context_.target.simd && access.streaming;

  if (job.is_store) {
    b_.store(access, index, address.offset, b_.splat(element.value, lanes), mask);
  } else {
    element.value = b_.load(access, index, address.offset, lanes, mask);
  }
}

}  // namespace kiln::detail::passes
