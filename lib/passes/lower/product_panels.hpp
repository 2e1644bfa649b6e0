#pragma once

#include <memory>

#include "passes/lower/product.hpp"

namespace kiln::detail::passes {

/// Where an element lies in its slot, from its line and its place in that line. The result moves
/// as the arguments do by multiples of 8 lines, and of 64 places.
Value position_in(const ProductSite& site, const TileProduct::Panel& panel, Value line,
                  Value place);

/// A group's copy of one block of a factor to its panel. It is made in two halves, so that other
/// work can go between the loads and the stores.
class PanelCopy {
 public:
  /// The block starts at step `first` of the product's axis. Unless it `is_wanted`, nothing is
  /// read.
  PanelCopy(const ProductSite& site, TermId factor, Value first, Value slot, Value is_wanted);

  void finish();

 private:
  /// This thread's places along one side of the panel.
  struct Side {
    std::vector<Affine> in_panel;
    Coordinates in_nest;
  };

  Side side_of(ir::Var axis, Value own, const std::vector<int>& offsets, int strip);
  [[nodiscard]] Affine address_of(std::size_t point) const;
  bool copy_asynchronously();
  /// Calls the function on each line's points, if the panel has that line.
  void for_each_line(const std::function<void(std::size_t begin, std::size_t end)>& function);

  const ProductSite& site_;
  TermId factor_;
  const TileProduct::Panel& panel_;
  Value first_, slot_, is_wanted_;
  int strip_, lines_at_once_ = 1;
  Side lines_, places_;
  Values line_starts_;            ///< of this thread's first strip in each
  std::unique_ptr<Patch> patch_;  ///< null once there is nothing left to do
};

/// A block of a factor in shared memory.
struct Operand {
  const TileProduct::Panel* panel = nullptr;
  Value slot = no_value;
  Coordinates own;  ///< this thread's copies across it, from the start of the tile
};

/// Adds the product of two blocks to a thread's sums.
Values multiply(const ProductSite& site, const Operand& left, const Operand& right, Values sums);

/// The same for a table that the threads hold as they do the sums.
Values multiply(const ProductSite& site, const Values& table, const Operand& right, Values sums);

}  // namespace kiln::detail::passes
