#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "passes/fourier/plan.hpp"
#include "passes/lower/indexing.hpp"

namespace kiln::detail::passes::fourier {

/// The row that a thread works on, or the rows of its lanes.
struct Row {
  Affine minor;              ///< the tiled row variable, which is always in range
  Value in_tile = no_value;  ///< on a GPU, its position in the slots
  Value is_own = no_value;   ///< whether its outputs are this thread's to store
  int lanes = 1;             ///< of the work, whichever way they lie
};

/// One butterfly of a pass for each lane. Its other elements follow at fixed distances.
struct Butterfly {
  Row row;
  Affine input, twiddle, output;
  Value exists = no_value;  ///< if not, it repeats another's work, and must write nothing
};

/// How a group's work is dealt out to its threads or lanes, and how it lays out its slots.
class Mapping {
 public:
  /// Takes the butterflies that a thread holds at once.
  using Butterflies = std::function<void(const std::vector<Butterfly>&)>;
  /// Takes some positions in a row.
  using Elements = std::function<void(const Row&, const std::vector<Affine>&)>;

  virtual ~Mapping() = default;

  /// With `across`, neighbouring threads should take neighbouring rows.
  virtual void for_butterflies(std::int64_t length, const Pass& pass, bool across,
                               const Butterflies& body) = 0;
  virtual void for_elements(std::int64_t length, bool across, const Elements& body) = 0;

  /// Where the real (0) or imaginary (1) part of an element is in a slot.
  virtual Affine in_slot(const Row& row, const Affine& element, std::int64_t part) = 0;
};

/// `tile` is the number of the group's tile along the minor row variable.
std::unique_ptr<Mapping> map_to_threads(const KernelPlan& plan, Context& context,
                                        Indexing& indexing, Value tile);
std::unique_ptr<Mapping> map_to_lanes(const KernelPlan& plan, Context& context, Value tile);

}  // namespace kiln::detail::passes::fourier
