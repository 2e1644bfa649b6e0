#pragma once

#include <cstdint>
#include <optional>

#include "kiln/detail/export.hpp"

namespace kiln {

/// Settings for an `OptionsScope`. One that is left out keeps the value that it has outside.
struct Options {
  /// Whether operations share kernels. On, unless `KILN_FUSE=0`. Binds at evaluation.
  std::optional<bool> fuse = std::nullopt;
  /// Whether an unnamed product that is added becomes an FMA. On. Binds when recorded.
  std::optional<bool> contract = std::nullopt;
  /// Whether a float `scatter_add` gives the same bits on every run. Off. Binds when recorded.
  std::optional<bool> deterministic = std::nullopt;
  /// Whether `float` products may round their operands to TF32. Off. Binds when recorded.
  std::optional<bool> tf32 = std::nullopt;
  /// Whether what a device cannot run goes to the CPU, or else throws `DeviceError`. On. Binds at
  /// evaluation.
  std::optional<bool> fallback = std::nullopt;
  /// Whether matrix products and convolutions may use vendors' libraries. On, unless
  /// `KILN_LIBRARIES=0`. Binds when recorded.
  std::optional<bool> libraries = std::nullopt;
  /// Whether algorithms and schedules are chosen by timing the candidates, once for each shape.
  /// Off. Binds when a product is recorded, and at evaluation for all other work.
  std::optional<bool> autotune = std::nullopt;
  /// The most bytes of workspace that one call of a library may take. 1 GiB. Binds when recorded.
  std::optional<std::int64_t> workspace_limit = std::nullopt;
};

namespace detail {

/// The options that are in force, each with its value.
struct ActiveOptions {
  bool fuse = true;
  bool contract = true;
  bool deterministic = false;
  bool tf32 = false;
  bool fallback = true;
  bool libraries = true;
  bool autotune = false;
  std::int64_t workspace_limit = std::int64_t{1} << 30;
};

/// The options of this thread.
[[nodiscard]] KILN_API ActiveOptions current_options() noexcept;

}  // namespace detail

/// Changes the options of this thread until the scope ends.
class KILN_API OptionsScope {
 public:
  /// Enters the scope.
  explicit OptionsScope(const Options& options);
  OptionsScope(const OptionsScope&) = delete;
  OptionsScope& operator=(const OptionsScope&) = delete;
  ~OptionsScope();

 private:
  detail::ActiveOptions outer_;
};

}  // namespace kiln
