// Stockham's autosort form of the fast Fourier transform, which needs no bit reversal. After passes
// whose radices multiply to d, a signal of length n is n / d transforms of length d, one after
// another. A pass of radix r merges them r at a time:
//
//   for j below n / r, with k = j % d:
//     v[q] = x[j + q n / r] * w^(q k)      for q below r, with w = exp(-2 pi i / (d r))
//     y[(j - k) r + k + q d] = butterfly(v)[q]
//
// The first pass computes its operand's terms in place of loading, and the last hands its results
// to the outputs' terms where it can. A backward transform is a forward one with the real and
// imaginary parts exchanged before and after.

#include "passes/fourier/kernel/write.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <cstring>
#include <ranges>
#include <set>

#include "ir/fourier.hpp"
#include "ir/support.hpp"
#include "passes/fourier/butterfly.hpp"
#include "passes/fourier/cost.hpp"
#include "passes/fourier/kernel/terms.hpp"
#include "passes/lower/kernel_name.hpp"

namespace kiln::detail::passes::fourier {
namespace {

using Signal = std::vector<numbers::Entry>;

/// The twiddle factors of all the passes. A GPU loads both parts of one together, and a CPU the
/// same part of several.
class TwiddleTable {
 public:
  TwiddleTable(const KernelPlan& plan, bool interleaved) : interleaved_(interleaved) {
    for (const TransformPlan& transform : plan.transforms) {
      for (const Pass& pass : transform.passes) {
        if (pass.done > 1 &&
            starts_.try_emplace({pass.done, pass.radix}, std::ssize(parts_)).second)
          add(pass);
      }
    }
    constexpr std::size_t overhang = 16;
    parts_.resize(parts_.size() + overhang);
  }

  /// The distance between the factors of neighbouring butterflies.
  [[nodiscard]] int step() const { return interleaved_ ? 2 : 1; }
  /// Where a part of the first butterfly's factor for element `q` is.
  [[nodiscard]] std::int64_t offset(const Pass& pass, int q, int part) const {
    return starts_.at({pass.done, pass.radix}) + (2 * pass.done * (q - 1)) +
           (interleaved_ ? part : part * pass.done);
  }

  [[nodiscard]] Buffer buffer(DType dtype) const {
    const std::vector<float> narrow(parts_.begin(), parts_.end());
    const auto bytes =
        dtype == DType::f32 ? std::as_bytes(std::span(narrow)) : std::as_bytes(std::span(parts_));
    return {.role = Buffer::Role::table,
            .dtype = dtype,
            .count = std::ssize(parts_),
            .contents = std::make_shared<const std::vector<std::byte>>(bytes.begin(), bytes.end())};
  }

 private:
  void add(const Pass& pass) {
    parts_.resize(parts_.size() + (2 * pass.done * (pass.radix - 1)));
    for (int q = 1; q < pass.radix; ++q) {
      const std::array first{offset(pass, q, 0), offset(pass, q, 1)};
      for (std::int64_t k = 0; k < pass.done; ++k) {
        const std::complex<double> w = ir::root_of_unity(q * k, pass.done * pass.radix);
        parts_[first[0] + (k * step())] = w.real();
        parts_[first[1] + (k * step())] = w.imag();
      }
    }
  }

  bool interleaved_;
  std::map<std::pair<std::int64_t, int>, std::int64_t> starts_;
  std::vector<double> parts_;
};

std::vector<Affine> spaced(const Affine& first, int count, std::int64_t distance) {
  std::vector<Affine> positions(count, first);
  for (int q = 0; q < count; ++q) positions[q].offset += q * distance;
  return positions;
}

class KernelWriter {
 public:
  /// The nest's last buffers are the slots, and then the table.
  KernelWriter(const LoopNest& loops, const KernelPlan& plan, const TwiddleTable& twiddles,
               const ir::Target& target)
      : nest_(*loops.nest),
        plan_(plan),
        twiddles_(twiddles),
        table_(static_cast<BufferId>(nest_.buffers.size() - 1)),
        context_(loops, plan.threads, target),
        indexing_(context_),
        memory_(context_, indexing_),
        b_(context_.b),
        mapping_(map_group()),
        bench_{context_, indexing_, memory_, *mapping_, majors_, plan.minor, {}} {
    for (int slot = 0; slot < plan.slots; ++slot)
      context_.allocate({buffer_of(slot), kernel::Space::shared, /*has_margins=*/!target.is_gpu()});
  }

  ir::Launch write(std::string name) {
    for (std::size_t i = 0; i < nest_.transforms.size(); ++i)
      write_transform(nest_.transforms[i], plan_.transforms[i]);
    std::set<ir::Var> axes;
    for (const Store& store : nest_.stores) axes.insert(store.axis);
    for (const ir::Var axis : plan_.stores_directly() ? std::set<ir::Var>() : axes) {
      mapping_->for_elements(nest_.indices.extent(axis), plan_.stores_across,
                             [&](const Row& row, const std::vector<Affine>& positions) {
                               RowTerms(bench_, row, axis, positions).store();
                             });
    }
    return context_.finish(std::move(name));
  }

 private:
  [[nodiscard]] BufferId buffer_of(int slot) const { return table_ - plan_.slots + slot; }

  /// Finds the group's rows. Neighbouring groups have neighbouring tiles.
  std::unique_ptr<Mapping> map_group() {
    Value rest = b_.cast(b_.group_id(), context_.index_type);
    std::int64_t left = plan_.groups;
    const auto take_digit = [&](std::int64_t radix) {
      left /= radix;
      if (left == 1) return std::exchange(rest, context_.number(0));
      const Value whole = std::exchange(rest, context_.divide(rest, radix));
      return b_.sub(whole, b_.mul(rest, context_.size(radix)));
    };
    const std::int64_t rows = plan_.minor == no_var ? 1 : nest_.indices.extent(plan_.minor);
    const Value tile = take_digit(ceil_div(rows, std::int64_t{plan_.rows}));
    for (const ir::Var var : std::views::reverse(nest_.rows)) {
      if (var != plan_.minor) majors_.push_back({var, {take_digit(nest_.indices.extent(var)), 1}});
    }
    return context_.target.is_gpu() ? map_to_threads(plan_, context_, indexing_, tile)
                                    : map_to_lanes(plan_, context_, tile);
  }

  void write_transform(const RowTransform& transform, const TransformPlan& own) {
    const std::int64_t length = nest_.indices.extent(transform.axis);
    std::optional<int> source;
    for (const Pass& pass : own.passes) {
      const bool is_last = &pass == &own.passes.back();
      const auto read = [&](const Row& row, const std::vector<Affine>& positions) {
        return source ? load(*source, row, positions) : operand_of(transform, row, positions);
      };
      if (pass.radix == 1) {
        mapping_->for_elements(length, false, [&](const Row& row, const auto& positions) {
          save(pass.slot.value_or(0), row, positions, read(row, positions), no_value);
        });
      } else {
        const bool across = pass.slot ? !source && own.reads_across : plan_.stores_across;
        mapping_->for_butterflies(length, pass, across, [&](const std::vector<Butterfly>& all) {
          std::vector<Signal> results;
          results.reserve(all.size());
          for (const Butterfly& it : all)
            results.push_back(read(it.row, spaced(it.input, pass.radix, length / pass.radix)));
          if (pass.overwrites) synchronize();
          for (std::size_t i = 0; i < all.size(); ++i) {
            Signal y = butterfly(twiddled(results[i], pass, all[i]));
            if (is_last && transform.backward) exchange_parts(y);
            write_results(transform, pass, all[i], y);
            if (is_last && own.wraps) write_wrap(length, pass, all[i], y[0]);
          }
        });
      }
      if (pass.slot) synchronize();
      source = pass.slot;
    }
    if (source) bench_.slots[transform.result] = buffer_of(*source);
  }

  void synchronize() {
    if (plan_.threads > 1) b_.barrier();
  }

  static void exchange_parts(Signal& x) {
    for (numbers::Entry& entry : x) std::swap(entry.re, entry.im);
  }

  Signal operand_of(const RowTransform& transform, const Row& row,
                    const std::vector<Affine>& positions) {
    RowTerms terms(bench_, row, transform.axis, positions);
    terms.compute({transform.real, transform.imag});
    Signal x;
    for (std::size_t i = 0; i < positions.size(); ++i)
      x.push_back({{&b_, terms.value(i, transform.real)}, {&b_, terms.value(i, transform.imag)}});
    if (transform.backward) exchange_parts(x);
    return x;
  }

  /// Loads elements that are the two parts of each value in turn.
  Signal load_pairs(BufferId buffer, std::vector<Element> elements, int lanes) {
    memory_.load(buffer, elements, lanes);
    Signal x;
    for (std::size_t i = 0; i < elements.size(); i += 2)
      x.push_back({{&b_, elements[i].value}, {&b_, elements[i + 1].value}});
    return x;
  }

  Signal load(int slot, const Row& row, const std::vector<Affine>& positions) {
    std::vector<Element> elements;
    for (const Affine& position : positions) {
      for (const int part : {0, 1}) elements.push_back({mapping_->in_slot(row, position, part)});
    }
    return load_pairs(buffer_of(slot), std::move(elements), row.lanes);
  }

  void save(int slot, const Row& row, const std::vector<Affine>& positions, const Signal& x,
            Value mask) {
    std::vector<Element> elements;
    for (std::size_t i = 0; i < positions.size(); ++i) {
      elements.push_back({mapping_->in_slot(row, positions[i], 0), mask, x[i].re.id});
      elements.push_back({mapping_->in_slot(row, positions[i], 1), mask, x[i].im.id});
    }
    memory_.store(buffer_of(slot), elements, row.lanes);
  }

  Signal twiddled(Signal x, const Pass& pass, const Butterfly& it) {
    if (pass.done == 1) return x;
    const int step = twiddles_.step();
    const Value base = b_.mul(indexing_.value({it.twiddle.base}), context_.number(step));
    std::vector<Element> elements;
    for (int q = 1; q < pass.radix; ++q) {
      for (const int part : {0, 1})
        elements.push_back({{base, step, twiddles_.offset(pass, q, part), it.twiddle.stride}});
    }
    const Signal factors = load_pairs(table_, std::move(elements), it.row.lanes);
    for (int q = 1; q < pass.radix; ++q) x[q] = x[q] * factors[q - 1];
    return x;
  }

  void write_results(const RowTransform& transform, const Pass& pass, const Butterfly& it,
                     const Signal& y) {
    const std::vector<Affine> positions = spaced(it.output, pass.radix, pass.done);
    if (pass.slot) {
      save(*pass.slot, it.row, positions, y, it.exists);
      return;
    }
    RowTerms terms(bench_, it.row, nest_.stores[0].axis, positions);
    for (TermId id = 0; id < nest_.size(); ++id) {
      if (nest_[id].kind != Term::Kind::load || nest_[id].buffer != transform.result) continue;
      for (int q = 0; q < pass.radix; ++q)
        terms.define(q, id, (nest_[id].imm == 0 ? y[q].re : y[q].im).id);
    }
    terms.store();
  }

  /// Repeats the first result after the last.
  void write_wrap(std::int64_t length, const Pass& pass, const Butterfly& it,
                  numbers::Entry first) {
    const Value is_first = b_.equal(indexing_.value({it.output.base}), context_.number(0));
    const std::int64_t stride = std::min<std::int64_t>(it.output.stride, 1);
    save(pass.slot.value_or(0), it.row, {{no_value, 0, length, stride}}, {first},
         b_.both(it.exists, is_first));
  }

  const Nest& nest_;
  const KernelPlan& plan_;
  const TwiddleTable& twiddles_;
  BufferId table_;
  Context context_;
  Indexing indexing_;
  Memory memory_;
  kernel::Builder& b_;
  std::vector<Coordinate> majors_;
  std::unique_ptr<Mapping> mapping_;
  Workbench bench_;
};

std::string describe(const KernelPlan& plan) {
  std::vector<std::string> transforms;
  for (const TransformPlan& transform : plan.transforms) {
    std::vector<int> radices;
    for (const Pass& pass : transform.passes) {
      if (pass.radix > 1) radices.push_back(pass.radix);
    }
    transforms.push_back(fmt::format("{}", fmt::join(radices, " x ")));
  }
  return fmt::format("radices {}, {} row{} to a group", fmt::join(transforms, " and "), plan.rows,
                     plan.rows > 1 ? "s" : "");
}

/// What stands for the loop IR in a dump.
std::string list_passes(const KernelPlan& plan) {
  std::string text;
  for (const TransformPlan& transform : plan.transforms) {
    text += "transform:\n";
    for (const Pass& pass : transform.passes) {
      text +=
          fmt::format("  {} to {}\n", pass.radix > 1 ? fmt::format("radix {}", pass.radix) : "copy",
                      pass.slot ? fmt::format("slot {}", *pass.slot) : "the outputs");
    }
  }
  return text;
}

}  // namespace

GeneratedKernels write_kernel(Nest nest, const ir::Target& target) {
  const std::optional<KernelPlan> plan = plan_kernel(nest, target);
  const std::optional<Estimate> cost = estimate(nest, target);
  if (!plan || !cost) fail("the transforms of a kernel do not fit on chip");
  const DType dtype = nest.buffers[nest.transforms[0].result].dtype;
  const TwiddleTable twiddles(*plan, target.is_gpu());
  nest.buffers.insert(
      nest.buffers.end(), plan->slots,
      {.role = Buffer::Role::scratch, .dtype = dtype, .count = 2 * plan->pitch * plan->rows});
  nest.buffers.push_back(twiddles.buffer(dtype));

  const LoopNest loops{.nest = std::make_shared<const Nest>(std::move(nest)),
                       .exact_offsets = true};
  ir::Launch launch =
      KernelWriter(loops, *plan, twiddles, target).write(kernel_name(*loops.nest, "fft"));
  launch.groups = plan->groups;
  launch.schedule = describe(*plan);
  launch.loops = list_passes(*plan);
  launch.bytes = cost->bytes();
  launch.operations = cost->operations;
  return {loops.nest->buffers, {std::move(launch)}, cost->nanoseconds() - cost->launching_ns};
}

}  // namespace kiln::detail::passes::fourier
