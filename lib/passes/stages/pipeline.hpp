#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "passes/nest/nest.hpp"

// A pipeline is several nests that are to be one kernel. Each group runs them all, one after
// another, for a tile of their tensors, and what passes between them can stay on chip. If they are
// the body of a loop, the group also runs them for several turns.

namespace kiln::detail::passes {

using TensorId = std::uint32_t;

struct Pipeline {
  struct Tensor {
    Buffer buffer;
    /// Without its axes of one element. None if stages do not agree on it, or it is dynamic.
    std::optional<Shape> shape;
    bool on_chip = false;
    bool live_in = false, live_out = false;  ///< its value is needed at the start; at the end
  };

  /// When a stage runs. Without a loop there is one turn.
  enum class Phase : std::uint8_t { before, turn, after };

  struct Stage {
    Nest nest;                      ///< with its `positions`
    std::vector<TensorId> tensors;  ///< for each of its buffers
    Phase phase = Phase::turn;
  };

  struct Loop {
    std::uint32_t counter = 0;  ///< as in `ir::LoopBegin`, like the next
    std::vector<std::uint32_t> series;
    /// At the end of a turn each tensor of a ring takes the value of the next, and the last that of
    /// the first.
    std::vector<std::vector<TensorId>> rings;
  };

  std::vector<Tensor> tensors;
  std::vector<Stage> stages;
  std::optional<Loop> loop;
  /// Its results are written over what it reads, so no tile may need anything from another.
  bool is_in_place = false;

  TensorId add_tensor(const Buffer& buffer, std::optional<Shape> shape);
  [[nodiscard]] bool is_written(TensorId tensor) const;
  /// The ring that a tensor is in, or else the tensor alone.
  [[nodiscard]] std::vector<TensorId> ring_of(TensorId tensor) const;

  /// Gives each group its own part of a tensor, with stages that copy it in and out as its life
  /// requires. Those have an input and an output buffer for the same node.
  void put_on_chip(TensorId tensor);
};

/// Whether a nest can be a stage. Scans and colliding stores need kernels of their own.
bool can_be_stage(const Nest& nest);

/// One load or store of a stage.
struct StageAccess {
  TensorId tensor = 0;
  const Position* position = nullptr;  ///< null if it is not known
  TermId load = no_term;               ///< none for a store
};

std::vector<StageAccess> accesses_of(const Pipeline& pipeline, const Pipeline::Stage& stage);

const Position* position_of(const Pipeline& pipeline, const Pipeline::Stage& stage, BufferId buffer,
                            ir::Index address);

}  // namespace kiln::detail::passes
