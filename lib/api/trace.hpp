#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "api/record.hpp"
#include "runtime/graph/tape.hpp"

namespace kiln::detail::ops {

/// Turns what lambdas compute from some parameters into regions. All the regions of one trace have
/// the same inputs: the parameters, and then every value that any of the lambdas captured.
class Trace {
 public:
  /// Makes a parameter of each type. `name` is the public function that errors name.
  Trace(std::string_view name, const std::vector<DType>& types);

  [[nodiscard]] std::span<const Handle> parameters() const { return parameters_; }
  /// A region for each list of results. Throws `ValueError` for what is not element-wise.
  [[nodiscard]] std::vector<ir::Region> close(const std::vector<std::vector<Handle>>& functions);
  /// What the lambdas captured. Known after `close`.
  [[nodiscard]] const std::vector<Handle>& captures() const { return captures_; }

 private:
  void number_inputs(ir::Graph& history);
  [[nodiscard]] ir::Region region_of(const ir::Graph& history) const;

  std::string_view name_;
  runtime::Tape::Lease tape_ = runtime::Tape::start();
  std::vector<Handle> parameters_, captures_;
};

}  // namespace kiln::detail::ops
