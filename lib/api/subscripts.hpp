#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "api/index.hpp"
#include "api/views.hpp"
#include "kiln/selection.hpp"

namespace kiln::detail::ops {

/// The subscripts of one `x(...)`, checked against x's shape and read by NumPy's rules.
class Subscripts {
 public:
  Subscripts(const Shape& source, std::span<const Subscript> subscripts);

  [[nodiscard]] const Shape& source() const { return source_; }
  /// The selected elements. A mask is evaluated here, to count them.
  [[nodiscard]] Handle read(Handle x);
  /// `x` with `values` in the selected elements.
  [[nodiscard]] Handle write(Handle x, Term values);

  /// Whether values of this rank are the same for every element that a mask picks. They can then
  /// be chosen in place, and the mask need not be evaluated.
  [[nodiscard]] bool can_blend(std::size_t values_rank) const;
  /// What the subscripts would select if the mask were all true, with its axes left as they are.
  [[nodiscard]] Handle read_unmasked(Handle x) const;
  /// `x` with `values`, which broadcast to `read_unmasked(x)`, wherever the mask is true.
  [[nodiscard]] Handle blend(Handle x, const Handle& values) const;
  /// The only subscript, if that is a mask with axes that has not been counted. Otherwise null.
  [[nodiscard]] Handle mask_of_all_axes() const;
  /// The extents of the result that follow those of the one mask.
  [[nodiscard]] Shape after_mask() const;
  /// Whether the other has the same one mask, and gives a result of the same layout.
  [[nodiscard]] bool has_mask_of(const Subscripts& other) const;
  /// As `Selected::reduce_masked`.
  [[nodiscard]] Handle reduce_masked(const Handle& x, std::string_view name, const AxesOrAll& axes,
                                     bool keepdims, std::int64_t ddof) const;

 private:
  /// One subscript, or one of the axes that an ellipsis stands for.
  struct Item {
    Subscript::Kind kind;
    std::size_t axis = 0;  ///< the first of the source's axes that it takes
    std::size_t axes = 0;  ///< how many it takes
    StridedRange range;    ///< of an integer or a slice
    Handle tensor;         ///< an index tensor, or a mask until that is counted
    Handle start;          ///< of an integer or a slice that is known only on the device
  };

  void add(const Subscript& subscript, std::size_t& axis, std::size_t left_over);
  void add_slice(const Slice& slice, std::size_t& axis);
  void add_slice_at(const Subscript& subscript, std::size_t& axis);
  void turn_single_indices_into_starts();
  [[nodiscard]] const Handle& mask() const;
  /// The one mask, with the axes that make it broadcast to `read_unmasked`.
  [[nodiscard]] Handle aligned_mask() const;
  /// Where the index tensors' axes go among those of the slices and new axes.
  [[nodiscard]] std::size_t index_place() const;
  [[nodiscard]] Shape index_shape() const;
  [[nodiscard]] Shape result_shape() const;
  void count_masks();
  [[nodiscard]] Positions positions(const Handle& x) const;
  /// The source's shape with each mask's axes as one, so that one coordinate serves them all.
  [[nodiscard]] Shape merged_shape() const;

  /// The slices and integers alone, with the axes of tensors whole: as a window of the source,
  /// and as the shape that they give.
  struct Part {
    op::Window window;
    std::vector<Handle> starts;  ///< of its moving axes
    Shape extents, view;
  };
  [[nodiscard]] Part part() const;
  [[nodiscard]] Handle write_part(Handle x, const Handle& values) const;

  Shape source_;
  std::vector<Item> items_;
  std::size_t tensors_ = 0, masks_ = 0;
};

}  // namespace kiln::detail::ops
