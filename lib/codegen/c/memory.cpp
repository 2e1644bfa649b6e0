#include "codegen/c/memory.hpp"

#include <fmt/format.h>

#include <array>
#include <vector>

#include "codegen/c/scalar.hpp"
#include "ir/scalar_ops.hpp"

namespace kiln::detail::codegen::c {
namespace {

using kernel::Ordering;

std::string lvalue(Unit& unit, const Place& place, std::string_view qualifier) {
  if (place.access.ordering != Ordering::plain) {
    qualifier = "volatile";
  } else if (place.type.lanes == 1) {
    return fmt::format("{}[{}]", place.array, place.index);
  }
  const std::string pointer = unit.pointer(qualifier, place.space, unit.carrier(place.type));
  return fmt::format("*({}){}", pointer, place.address());
}

std::string vector_of(Unit& unit, kernel::Type type, const std::vector<std::string>& words) {
  if (words.size() == 1) return words.front();
  return fmt::format(fmt::runtime(unit.words().vector), unit.carrier(type), fmt::join(words, ", "));
}

std::string masked(Unit& unit, const Place& place, const std::string& value) {
  if (place.mask.empty()) return value;
  const Words words(place.type);
  const std::vector zeros(static_cast<std::size_t>(words.count), unit.literal({words.word, 0}));
  return fmt::format("{} ? {} : {}", place.mask, value,
                     place.type.lanes == 1 ? "0" : vector_of(unit, place.type, zeros));
}

// The assembler drops the old values if nothing reads them. NVRTC 12.0 lacks the instruction.
constexpr std::string_view four_additions = R"(if (!m) return r;
#if __CUDACC_VER_MAJOR__ > 12 || __CUDACC_VER_MINOR__ > 0
asm volatile("atom.global.add.v4.f32 {%0, %1, %2, %3}, [%4], {%0, %1, %2, %3};"
    : "+r"(r.x), "+r"(r.y), "+r"(r.z), "+r"(r.w) : "l"(p) : "memory");
#else
for (int i = 0; i < 4; ++i) ((float*)&r)[i] = atomicAdd(p + i, ((float*)&r)[i]);
#endif
return r;)";

std::string add_four_floats(Unit& unit, const Place& place, const std::string& value) {
  const std::string type = unit.carrier(place.type);
  unit.function(type, "atomic_add_4", fmt::format("float* p, {} r, bool m", type), four_additions);
  return fmt::format("atomic_add_4({}, {}, {})", place.address(), value,
                     place.mask.empty() ? "true" : place.mask);
}

/// The name of a helper that does `op` atomically by compare-and-swap.
std::string swap_loop(Unit& unit, const Place& place, ScalarOp op) {
  const DType dtype = place.type.element;
  const DType bits = bits_type(dtype);
  const std::string type = unit.type(dtype);
  const std::string word = unit.type(bits);
  const std::string result = compute(unit, op, dtype, dtype, std::array<std::string, 2>{"a", "b"});
  const std::string old = bitcast(unit, bits, dtype, "old");
  const std::string next = bitcast(unit, dtype, bits, "r");
  const std::string_view swap = unit.dialect().compare_and_swap(unit, bits);
  const std::string pointer = unit.pointer("", place.space, word);
  const std::string first = unit.words().volatile_is_atomic
                                ? fmt::format("*({})p", unit.pointer("volatile", place.space, word))
                                : fmt::format("{0}(({1})p, ({2})0, ({2})0)", swap, pointer, word);
  const std::string body = fmt::format(
      "for ({0} old = {1};;) {{\n"
      "  const {2} a = {3}, r = {4};\n"
      "  const {0} next = {5};\n"
      "  const {0} seen = next == old ? old : {6}(({7})p, old, next);\n"
      "  if (seen == old) return a;\n"
      "  old = seen;\n"
      "}}",
      word, first, type, old, result, next, swap, pointer);
  std::string name =
      fmt::format("{}_atomic_{}_{}", place.space == kernel::Space::global ? "global" : "shared",
                  ir::info(op).name, type);
  unit.function(type, name, fmt::format("{} p, {} b", unit.pointer("", place.space, type), type),
                body);
  return name;
}

/// The name of a helper that fences a value on its way from a load, or to a store.
std::string fence(Unit& unit, const Place& place) {
  const std::string type = unit.carrier(place.type);
  unit.function(type, "fenced_" + type, type + " a",
                fmt::format("{};\nreturn a;", unit.words().fence));
  return "fenced_" + type;
}

}  // namespace

std::string load(Unit& unit, const Place& place) {
  if (auto own = unit.dialect().load(unit, place)) return *std::move(own);
  std::string value = lvalue(unit, place, "const");
  if (place.access.ordering == Ordering::acquire) {
    value = fmt::format("{}({})", fence(unit, place), value);
  }
  return masked(unit, place, value);
}

std::string store(Unit& unit, const Place& place, const std::string& value) {
  if (auto own = unit.dialect().store(unit, place, value)) return *std::move(own);
  const std::string guard = place.mask.empty() ? "" : fmt::format("if ({}) ", place.mask);
  const bool releases = place.access.ordering == Ordering::release;
  return fmt::format("{}{} = {}", guard, lvalue(unit, place, ""),
                     releases ? fmt::format("{}({})", fence(unit, place), value) : value);
}

std::string atomic(Unit& unit, const Place& place, ScalarOp op, const std::string& value) {
  if (place.type.lanes > 1) return add_four_floats(unit, place, value);
  const DType dtype = place.type.element;
  // A signed sum has the bits of the unsigned one, which every language has.
  const DType native = op == ScalarOp::add && is_signed(dtype) ? bits_type(dtype) : dtype;
  const std::string_view function = unit.dialect().atomic(unit, op, native);
  if (function.empty()) {
    return masked(unit, place,
                  fmt::format("{}({}, {})", swap_loop(unit, place, op), place.address(), value));
  }
  const std::string type = unit.type(native);
  return masked(unit, place,
                fmt::format("({}){}(({}){}, ({}){})", unit.type(dtype), function,
                            unit.pointer("", place.space, type), place.address(), type, value));
}

std::string extract(Unit& unit, kernel::Type type, const std::string& vector, int lane) {
  if (type.lanes == 1) return vector;
  const Words words(type);
  const int per_word = type.lanes / words.count;
  const DType bits = bits_type(type.element);
  std::string word = words.part(vector, lane / per_word);
  if (per_word > 1) {
    word =
        fmt::format("({})({} >> {})", unit.type(bits), word, lane % per_word * 8 * size_of(bits));
  }
  return bitcast(unit, bits, type.element, word);
}

std::string pack(Unit& unit, kernel::Type type, std::span<const std::string> lanes) {
  if (type.lanes == 1) return lanes.front();
  const Words layout(type);
  const auto per_word = static_cast<std::size_t>(type.lanes / layout.count);
  const DType bits = bits_type(type.element);
  std::vector<std::string> words(static_cast<std::size_t>(layout.count));
  for (std::size_t i = 0; i < lanes.size(); ++i) {
    std::string lane = bitcast(unit, type.element, bits, lanes[i]);
    if (per_word > 1) lane = fmt::format("({}){}", unit.type(DType::u32), lane);
    const std::size_t shift = i % per_word * 8 * size_of(bits);
    words[i / per_word] += shift == 0 ? lane : fmt::format(" | {} << {}", lane, shift);
  }
  return vector_of(unit, type, words);
}

}  // namespace kiln::detail::codegen::c
