#include <algorithm>
#include <array>

#include "ir/scalar_ops.hpp"
#include "ir/support.hpp"
#include "passes/lower/kernel_writer.hpp"
#include "passes/nest/states.hpp"

namespace kiln::detail::passes {

KernelWriter::KernelWriter(const ScheduledNest& scheduled, const Split& split, int stage,
                           const ir::Target& target)
    : context_(scheduled, target),
      b_(context_.b),
      nest_(scheduled.nest),
      schedule_(scheduled.schedule),
      split_(split),
      stage_(stage),
      tree_(build_loop_tree(nest_, schedule_.keep)),
      indexing_(context_),
      memory_(context_, indexing_),
      team_(context_) {}

// Even a small count of groups is a parameter: it follows from sizes that are not small.
Value KernelWriter::take_digit(Value& number, std::int64_t count) {
  groups_ *= count;
  const Value all = number;
  number = context_.divide(all, count, false);
  return b_.sub(all, b_.mul(number, context_.count(count)));
}

Span KernelWriter::row_span(ir::Var var, const Tiling& tiling, std::int64_t span, Value thread,
                            Value& group, bool is_last) {
  const std::int64_t extent = context_.pool.extent(var);
  Span result{var, tiling, thread, context_.number(0), context_.size(extent), span > 0};
  if (Context::is_tiny(extent) && extent <= tiling.tile()) {
    result.loops = false;
    return result;
  }

  const std::int64_t count = ceil_div(extent, span > 0 ? span : tiling.tile());
  Value digit = group;
  if (is_last) {
    groups_ *= count;
  } else {
    digit = take_digit(group, count);
  }
  const Value length = span > 0 ? context_.count(span) : context_.number(tiling.tile());
  result.first = b_.mul(digit, length);
  if (span > 0) result.limit = context_.end_of(result.first, length, result.limit);
  return result;
}

void KernelWriter::write_rows(Points& batch, const Span& major, const Span& minor) {
  for_each_tile(context_, indexing_, major, [&](const auto& outer, const Tiling& /*tiling*/) {
    Points lines = points_within(batch, outer);
    for_each_tile(context_, indexing_, minor, [&](const auto& inner, const Tiling& /*tiling*/) {
      Points rows = points_within(lines, inner);
      write_scope(tree_, rows, nullptr);
    });
  });
}

ir::Launch KernelWriter::write() {
  Value group = b_.group_id();
  if (split_.tickets) {
    // A chunk may wait only for groups that have started, whatever order the device starts them in.
    const Value zero = b_.integer(DType::i32, 0);
    const Value ticket = b_.atomic(ScalarOp::add, context_.array(*split_.tickets, true), zero,
                                   b_.like(zero, 1), b_.equal(b_.thread_id(), zero));
    group = team_.broadcast({ticket})[0];
  }
  group = b_.cast(group, context_.index_type);

  // The digit that comes last needs no division.
  const std::int64_t batches = context_.pool.extent(nest_.rows[0]);
  const bool ends_with_rows = batches == 1 && split_.var == no_var;
  const auto major_span = [&](bool is_last) {
    return row_span(nest_.rows[1], schedule_.major, schedule_.major_span, team_.major_thread, group,
                    is_last);
  };
  Span major = schedule_.major_first ? major_span(false) : Span();
  Span minor = row_span(
      nest_.rows[2], schedule_.minor, schedule_.minor_span, team_.minor_thread, group,
      ends_with_rows && (schedule_.major_first || context_.pool.extent(nest_.rows[1]) == 1));
  if (!schedule_.major_first) major = major_span(ends_with_rows);
  minor.in_vectors = schedule_.preset != Preset::row;
  major.in_vectors = schedule_.preset == Preset::tiled || schedule_.preset == Preset::contraction;
  // On a CPU, masks would take the registers of a product and turn a transpose into gathers.
  minor.overlaps = major.overlaps = major.in_vectors && context_.target.is_cpu();
  const Value batch_index = batches > 1 ? take_digit(group, batches) : context_.number(0);
  chunk_ = group;
  groups_ *= split_.count;

  Points root{{nullptr, {split_.var, {chunk_, 1}}}};
  Points batch = points_within(root, {{nest_.rows[0], {batch_index, 1}}});
  declare_checks();
  if (split_.var != no_var) {
    tree_.for_each_sweep([&](const Scope& sweep) {
      const Value granule = context_.number(split_.granule);
      const Value each = context_.count(split_.granules);
      const Value longer = context_.count(split_.longer);
      const Value extra = b_.cast(b_.less(chunk_, longer), context_.index_type);
      const Value length = b_.mul(b_.add(each, extra), granule);
      first_ = b_.mul(b_.add(b_.mul(chunk_, each), b_.compute(ScalarOp::min, {chunk_, longer})),
                      granule);
      limit_ = context_.end_of(first_, length, context_.size(context_.pool.extent(sweep.var)));
    });
  }
  if (schedule_.pass == 0) {
    write_rows(batch, major, minor);
  } else {
    const Value first = first_;
    const Value limit = limit_;
    const Value pass = context_.number(schedule_.pass);
    b_.for_range(first, limit, pass, [&](Value start) {
      first_ = start;
      limit_ = context_.end_of(start, pass, limit);
      resumed_ = b_.less(first, start);
      write_rows(batch, major, minor);
    });
  }
  report_checks();

  if (groups_ > INT32_MAX)
    fail<ValueError>("a kernel over {} rows is too large to launch", nest_.row_count());
  ir::Launch launch = context_.finish(name());
  launch.groups = groups_;
  return launch;
}

// The preset and the dearest operations, which tell kernels apart in a profiler.
std::string KernelWriter::name() const {
  static constexpr std::array combiners{"sum",    "prod", "min",        "max",   "argmin",
                                        "argmax", "var",  "recurrence", "custom"};
  std::vector<std::pair<int, std::string>> words;
  for (TermId id = 0; id < nest_.size(); ++id) {
    const Term& term = nest_[id];
    const bool finds_a_start =
        term.kind == Term::Kind::compute && nest_.vars(id) == 0 && !is_float(term.dtype);
    if (finds_a_start) continue;
    std::pair<int, std::string> word{-cost_of(term), {}};
    switch (term.kind) {
      case Term::Kind::compute: word.second = ir::info(term.op).name; break;
      case Term::Kind::philox: word.second = "random"; break;
      case Term::Kind::loop: word.second = "loop"; break;
      case Term::Kind::check: word = {-100, "index"}; break;
      case Term::Kind::scan: word.second = "scan_"; [[fallthrough]];
      case Term::Kind::fold:
        word = {-100, word.second + combiners[static_cast<std::size_t>(combiner_of(term))]};
        break;
      default: continue;
    }
    if (std::ranges::find(words, word.second, &decltype(word)::second) == words.end())
      words.push_back(word);
  }
  std::ranges::stable_sort(words, {}, [](const auto& word) { return word.first; });
  std::string result(name_of(schedule_.preset));
  for (std::size_t i = 0; i < std::min<std::size_t>(words.size(), 4); ++i)
    result += '_' + words[i].second;
  if (words.empty()) result += "_copy";
  if (split_.var != no_var && !schedule_.look_back)
    result += is_last_stage() ? "_chunks" : "_totals";
  return result;
}

}  // namespace kiln::detail::passes
