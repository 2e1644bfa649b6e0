#pragma once

#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "runtime/graph/definitions.hpp"
#include "runtime/graph/tape.hpp"

namespace kiln::detail::runtime {

/// Turns what lambdas compute from some placeholders into closed functions. All the functions of
/// one trace have the same inputs: the parameters, and then every value that any of them captured.
class Trace {
 public:
  using Function = std::shared_ptr<const ir::Graph>;

  /// For regions: a single element of each type. `name` is the public function that errors name.
  Trace(std::string_view name, const std::vector<DType>& types);
  /// For subgraphs: a whole tensor like each of these.
  explicit Trace(std::span<const Handle> like);

  [[nodiscard]] std::span<const Handle> parameters() const { return parameters_; }
  /// A function for each list of results. Throws `ValueError` if a region is not element-wise.
  [[nodiscard]] std::vector<Function> close(const std::vector<std::vector<Handle>>& functions);

  // These two are known after `close`.
  [[nodiscard]] const std::vector<Handle>& captures() const { return captures_; }
  [[nodiscard]] const Definitions& definitions() const { return definitions_; }

 private:
  void number_inputs(ir::Graph& history);
  [[nodiscard]] Function function_of(const ir::Graph& history) const;

  std::string_view name_;
  bool of_elements_;
  Tape::Lease tape_;
  std::vector<Handle> parameters_, captures_;
  Definitions definitions_;
};

}  // namespace kiln::detail::runtime
