#include "codegen/llvm/memory.hpp"

#include <algorithm>
#include <bit>
#include <cstdlib>

#include "codegen/llvm/arithmetic.hpp"
#include "codegen/llvm/builder/builder.hpp"

namespace kiln::detail::codegen::cpu {
namespace {

/// Up to this stride, whole vectors and a permutation are quicker than a gather or a scatter.
constexpr int max_permuted_stride = 4;

LLVMAtomicOrdering llvm_ordering(kernel::Ordering ordering) {
  switch (ordering) {
    case kernel::Ordering::relaxed: return LLVMAtomicOrderingMonotonic;
    case kernel::Ordering::acquire: return LLVMAtomicOrderingAcquire;
    case kernel::Ordering::release: return LLVMAtomicOrderingRelease;
    default: return LLVMAtomicOrderingNotAtomic;
  }
}

/// Picks the instructions for one access, in the type that memory holds. Its mask, if it has one,
/// has every lane.
class Accessor {
 public:
  explicit Accessor(const Place& place)
      : place_(place),
        builder_(*place.index.builder),
        type_{stored_type(place.type.element), place.type.lanes},
        stride_(type_.lanes == 1 ? 1 : place.access.stride) {
    if (place.mask && place.mask->lanes() > 1) mask_ = place.mask;
  }

  Val load() {
    if (place_.index.lanes() > 1) return gather();
    if (stride_ == 1) return load_contiguous(0, mask_);
    if (stride_ == -1) return reverse(load_contiguous(lowest(), reversed_mask()));
    return mask_ || std::abs(stride_) > max_permuted_stride ? gather() : load_strided();
  }

  void store(Val value) {
    if (place_.index.lanes() > 1) {
      scatter(value);
    } else if (stride_ == 1) {
      store_contiguous(0, value, mask_);
    } else if (stride_ == -1) {
      store_contiguous(lowest(), reverse(value), reversed_mask());
    } else if (std::abs(stride_) <= max_permuted_stride && has_masked_stores()) {
      store_strided(value);
    } else {
      scatter(value);
    }
  }

  /// The address of lane 0, moved on by some elements.
  LLVMValueRef address(std::int64_t elements = 0) {
    // The constant comes last, so that the copies in an unrolled loop share all the rest.
    return advance(advance(place_.array, convert(place_.index, DType::i64)),
                   builder_.bits({DType::i64}, place_.offset + elements));
  }

 private:
  LLVMValueRef advance(LLVMValueRef pointer, Val elements) {
    return LLVMBuildGEP2(builder_.raw(), builder_.type({type_.element}), pointer, &elements.ref, 1,
                         "");
  }

  /// A pointer for each lane. The index keeps its type: x86 gathers through 32-bit ones directly.
  LLVMValueRef addresses() {
    if (place_.index.lanes() == 1) {
      return advance(address(), builder_.ramp({DType::i32, type_.lanes}, stride_));
    }
    return advance(advance(place_.array, builder_.bits({DType::i64}, place_.offset)), place_.index);
  }

  /// Where the lane with the lowest address is, from lane 0.
  [[nodiscard]] int lowest() const { return std::min(0, (type_.lanes - 1) * stride_); }

  [[nodiscard]] bool has_masked_stores() const {
    const Machine& machine = builder_.machine();
    return machine.has_avx512() || (machine.vector_bytes == 32 && size_of(type_.element) >= 4);
  }

  [[nodiscard]] unsigned alignment() const {
    const unsigned size = size_of(type_.element);
    const unsigned whole = size * type_.lanes;
    const bool aligned = place_.access.aligned && stride_ == 1 && std::has_single_bit(whole);
    return aligned ? std::min(whole, 64U) : size;
  }

  LLVMValueRef element_alignment() {
    return builder_.number({DType::i32}, size_of(type_.element)).ref;
  }
  Val full_mask() { return mask_ ? *mask_ : builder_.number({DType::boolean, type_.lanes}, 1); }

  static Val reverse(Val a) {
    std::vector<int> pattern(a.lanes());
    for (int i = 0; i < a.lanes(); ++i) pattern[i] = a.lanes() - 1 - i;
    return permute(a, a, pattern);
  }

  std::optional<Val> reversed_mask() { return mask_ ? std::optional(reverse(*mask_)) : mask_; }

  Val load_contiguous(int start, const std::optional<Val>& mask) {
    const Val zero = builder_.bits(type_, 0);
    if (mask) {
      return zero.with(
          builder_.intrinsic("llvm.masked.load", {zero.llvm_type(), builder_.pointer_type()},
                             {address(start), element_alignment(), mask->ref, zero.ref}));
    }
    LLVMValueRef load = LLVMBuildLoad2(builder_.raw(), zero.llvm_type(), address(start), "");
    LLVMSetAlignment(load, alignment());
    LLVMSetOrdering(load, llvm_ordering(place_.access.ordering));
    return zero.with(load);
  }

  /// How many lanes are set, if the mask is a constant and they come first.
  static std::optional<int> leading_lanes(Val mask) {
    if (LLVMIsConstant(mask.ref) == 0) return std::nullopt;
    int count = 0;
    for (int lane = 0; lane < mask.lanes(); ++lane) {
      if (LLVMIsNull(LLVMGetAggregateElement(mask.ref, lane)) != 0) continue;
      if (count++ != lane) return std::nullopt;
    }
    return count;
  }

  void store_leading(int start, Val value, int count) {
    for (int done = 0; done < count;) {
      std::vector<int> pattern(std::bit_floor(static_cast<unsigned>(count - done)));
      for (int& lane : pattern) lane = done++;
      LLVMValueRef store = LLVMBuildStore(builder_.raw(), permute(value, value, pattern).ref,
                                          address(start + pattern[0]));
      LLVMSetAlignment(store, size_of(type_.element));
    }
  }

  void store_contiguous(int start, Val value, const std::optional<Val>& mask) {
    // Before AVX-512, a masked store takes as long as a dozen plain ones.
    const auto leading =
        mask && !builder_.machine().has_avx512() ? leading_lanes(*mask) : std::nullopt;
    if (leading) {
      store_leading(start, value, *leading);
      return;
    }
    if (mask) {
      builder_.intrinsic("llvm.masked.store", {value.llvm_type(), builder_.pointer_type()},
                         {value.ref, address(start), element_alignment(), mask->ref});
      return;
    }
    LLVMValueRef store = LLVMBuildStore(builder_.raw(), value.ref, address(start));
    LLVMSetAlignment(store, alignment());
    LLVMSetOrdering(store, llvm_ordering(place_.access.ordering));
    if (place_.access.streaming && alignment() >= 16)
      builder_.annotate(store, "nontemporal", "", {1});
  }

  /// Loads all from the lowest lane to the highest. The last vector overlaps the one before it, so
  /// that nothing past the highest lane is touched.
  Val load_strided() {
    const int lanes = type_.lanes;
    const int last_start = ((lanes - 1) * std::abs(stride_)) + 1 - lanes;
    std::vector<Val> parts;
    for (int start = 0; start < last_start; start += lanes)
      parts.push_back(load_contiguous(lowest() + start, {}));
    const int covered = lanes * static_cast<int>(parts.size());
    parts.push_back(load_contiguous(lowest() + last_start, {}));

    std::vector<int> pattern(lanes);
    for (int i = 0; i < lanes; ++i) {
      const int position = (i * stride_) - lowest();
      pattern[i] = position < covered ? position : covered + position - last_start;
    }
    const Val all = concatenate(parts);
    return permute(all, all, pattern);
  }

  /// Spreads the lanes over whole vectors, and masks the gaps.
  void store_strided(Val value) {
    const int lanes = type_.lanes;
    const Val mask = full_mask();
    for (int start = 0; start <= (lanes - 1) * std::abs(stride_); start += lanes) {
      std::vector<int> pattern(lanes, lanes);
      for (int i = 0; i < lanes; ++i) {
        const int position = (i * stride_) - lowest() - start;
        if (position >= 0 && position < lanes) pattern[position] = i;
      }
      store_contiguous(lowest() + start, permute(value, value, pattern),
                       permute(mask, mask.number(0), pattern));
    }
  }

  Val gather() {
    const Val zero = builder_.bits(type_, 0);
    LLVMValueRef from = addresses();
    return zero.with(builder_.intrinsic("llvm.masked.gather", {zero.llvm_type(), LLVMTypeOf(from)},
                                        {from, element_alignment(), full_mask().ref, zero.ref}));
  }

  void scatter(Val value) {
    LLVMValueRef to = addresses();
    builder_.intrinsic("llvm.masked.scatter", {value.llvm_type(), LLVMTypeOf(to)},
                       {value.ref, to, element_alignment(), full_mask().ref});
  }

  const Place& place_;
  Builder& builder_;
  Type type_;
  int stride_;
  std::optional<Val> mask_;
};

/// What `access` gives, or 0 where a one-lane mask forbids it.
Val guarded(const Place& place, const std::function<Val()>& access) {
  if (!place.mask || place.mask->lanes() > 1) return access();
  Builder& builder = *place.index.builder;
  const Variable result(builder.bits(place.type, 0));
  builder.when(*place.mask, [&] { result.set(access()); });
  return result.get();
}

/// LLVM's own float minimum and maximum drop NaNs, so these compare and swap.
Val compare_and_swap(LLVMValueRef address, ScalarOp op, Val value) {
  Builder& builder = *value.builder;
  const Val bits = reinterpret(value, unsigned_type(value.element()));
  LLVMValueRef first = LLVMBuildLoad2(builder.raw(), bits.llvm_type(), address, "");
  LLVMSetAlignment(first, size_of(value.element()));
  LLVMSetOrdering(first, LLVMAtomicOrderingMonotonic);
  const Variable seen(bits.with(first));
  builder.repeat([&] {
    const Val old = seen.get();
    const Val wanted = compute(op, value.element(), {reinterpret(old, value.element()), value});
    LLVMValueRef outcome = LLVMBuildAtomicCmpXchg(
        builder.raw(), address, old.ref, reinterpret(wanted, bits.element()).ref,
        LLVMAtomicOrderingMonotonic, LLVMAtomicOrderingMonotonic, 0);
    seen.set(bits.with(LLVMBuildExtractValue(builder.raw(), outcome, 0, "")));
    return not_equal(seen.get(), old);
  });
  return reinterpret(seen.get(), value.element());
}

LLVMAtomicRMWBinOp integer_update(ScalarOp op, bool sign) {
  if (op == ScalarOp::add) return LLVMAtomicRMWBinOpAdd;
  if (op == ScalarOp::min) return sign ? LLVMAtomicRMWBinOpMin : LLVMAtomicRMWBinOpUMin;
  return sign ? LLVMAtomicRMWBinOpMax : LLVMAtomicRMWBinOpUMax;
}

}  // namespace

Val load(const Place& place) {
  return guarded(place, [&] { return convert(Accessor(place).load(), place.type.element); });
}

void store(const Place& place, Val value) {
  const auto write = [&] { Accessor(place).store(convert(value, stored_type(value.element()))); };
  if (place.mask && place.mask->lanes() == 1) {
    value.builder->when(*place.mask, write);
  } else {
    write();
  }
}

Val atomic_update(const Place& place, ScalarOp op, Val value) {
  return guarded(place, [&] {
    LLVMValueRef address = Accessor(place).address();
    if (is_float(value.element())) return compare_and_swap(address, op, value);
    return value.with(LLVMBuildAtomicRMW(value.builder->raw(),
                                         integer_update(op, is_signed(value.element())), address,
                                         value.ref, LLVMAtomicOrderingMonotonic, 0));
  });
}

void prefetch(const Place& place) {
  Builder& builder = *place.index.builder;
  Place first = place;
  first.index = extract(place.index, 0);
  const auto i32 = [&](int value) { return builder.number({DType::i32}, value).ref; };
  const int locality = place.access.streaming ? 0 : 3;
  builder.intrinsic("llvm.prefetch", {builder.pointer_type()},
                    {Accessor(first).address(), /*write=*/i32(0), i32(locality), /*data=*/i32(1)});
}

void fence_streaming_stores(Builder& builder) {
  if (builder.machine().is_x86) {
    builder.intrinsic("llvm.x86.sse.sfence", {}, {});
  } else {
    LLVMBuildFence(builder.raw(), LLVMAtomicOrderingSequentiallyConsistent, 0, "");
  }
}

}  // namespace kiln::detail::codegen::cpu
