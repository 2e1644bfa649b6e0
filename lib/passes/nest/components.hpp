#pragma once

#include <optional>

#include "passes/nest/build.hpp"

namespace kiln::detail::passes {

/// A view of a kernel's outputs in which one short axis is written out within each row.
struct Components {
  Shape shape;
  std::size_t axis = 0;
};

/// The equal pieces of the group's last concatenation, if that has so many elements.
std::optional<Components> pieces_as_components(const ir::Graph& graph, const Group& group,
                                               std::int64_t count);

/// The short row axis along which a nest would sort the same elements again, if it has one.
std::optional<Components> sorted_axis_as_components(const Nest& nest);

/// The nest in which each row makes all the components of the outputs. Those without the axis fit
/// too.
std::optional<Nest> with_components_in_rows(const ir::Graph& graph, const Group& group,
                                            const std::vector<ir::NodeId>& outputs,
                                            const Components& components);

}  // namespace kiln::detail::passes
