#pragma once

#include <map>
#include <vector>

#include "passes/stages/storage.hpp"

namespace kiln::detail::passes::transform {

/// What the stages of a tiled pipeline have in common in their one nest.
struct TileFrame {
  const Pipeline& pipeline;
  const Tiling& tiling;
  const TileStorage& storage;
  Nest& nest;
  std::vector<ir::Index> origins;  ///< by cut: of the group's tile
  std::vector<BufferId> buffers;   ///< by tensor
};

/// Adds the terms and stores of one stage to that nest, as functions of the place in the tile.
class StageCopier {
 public:
  /// `rows` has a variable for each of the stage's `Tiling::Row`s. `turn` counts the turns so far.
  StageCopier(TileFrame& frame, std::size_t stage, std::span<const ir::Var> rows, ir::Index turn);

  /// Gives the positions of the new stores.
  std::vector<std::size_t> copy();

 private:
  /// Where the stage is along one cut.
  struct Place {
    ir::Index local = ir::Index::zero;  ///< from the tile's origin
    TermId in_domain = no_term, in_tile = no_term;
  };
  struct Access {
    ir::Index address = ir::Index::zero;
    TermId mask = no_term;
  };

  void bind_row(const Tiling::Row& row, ir::Var var);
  /// What the turn in hand needs of a window, counted from `first`.
  Bounds needed_of(const TileStorage::Window& window, ir::Index first);
  ir::Var variable_for(ir::Var old);
  ir::Index translate(ir::Index index);
  TermId translate(TermId id) { return id == no_term ? id : terms_[id]; }
  Term translate_term(TermId id);
  Store translate_store(const Store& old);
  Access on_chip(BufferId buffer, ir::Index address);
  ir::Index along_cut(std::size_t cut, ir::Index position, std::int64_t origin);
  /// That the cuts which something changes with are at a place where the stage is to be computed.
  TermId is_wanted(ir::VarSet vars);
  TermId within(ir::Index index, std::int64_t extent);
  TermId both(TermId a, TermId b);

  TileFrame& frame_;
  Nest& nest_;
  ir::IndexPool& pool_;
  std::size_t number_;
  const Pipeline::Stage& stage_;
  ir::IndexPool old_pool_;
  ir::Index turn_;
  std::vector<Place> places_;  ///< by cut
  std::map<ir::Var, ir::Index> bindings_;
  std::map<ir::Var, ir::Var> reduction_axes_;
  std::vector<TermId> terms_;
};

}  // namespace kiln::detail::passes::transform
