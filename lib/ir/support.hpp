#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <utility>

#include "kiln/error.hpp"

namespace kiln::detail {

/// Throws the error `E` with a formatted message.
template <class E = InternalError, class... Args>
[[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... args) {
  throw E(fmt::format(format, std::forward<Args>(args)...));
}

/// A visitor for `std::visit` made of lambdas.
template <class... Fs>
struct Overloaded : Fs... {
  using Fs::operator()...;
};
template <class... Fs>
Overloaded(Fs...) -> Overloaded<Fs...>;

/// Division and remainder that round down, for a positive divisor.
constexpr std::int64_t floor_div(std::int64_t a, std::int64_t b) {
  return (a / b) - (a % b < 0 ? 1 : 0);
}
constexpr std::int64_t floor_mod(std::int64_t a, std::int64_t b) {
  return (a % b) + (a % b < 0 ? b : 0);
}
constexpr std::int64_t ceil_div(std::int64_t a, std::int64_t b) {
  return (a / b) + (a % b > 0 ? 1 : 0);
}
constexpr std::int64_t round_up(std::int64_t a, std::int64_t b) { return ceil_div(a, b) * b; }

}  // namespace kiln::detail
