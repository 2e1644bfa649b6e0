#include "passes/sort/long_rows.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "ir/support.hpp"

namespace kiln::detail::passes::sort {
namespace {

/// The part number `id` of all rows, when each is cut into parts of `size` records.
struct Part {
  Part(SortBuilder& k, Value id, std::int64_t size)
      : id(k.wide(id)), per_row(k.size(ceil_div(k.plan().problem.length, size))) {
    const Value span = k.size(size);
    std::tie(row, number) = k.divide(this->id, per_row);
    first = k.mul(number, span);
    valid = k.cast(k.least(k.sub(k.length(), first), span), DType::i32);
  }

  Value id, per_row, row, number, first, valid;
};

/// This thread's entry in line `line` of a table with one entry for each digit.
Value entry(SortBuilder& k, const TileShape& shape, Value line) {
  return k.add(k.times(line, shape.threads()), k.wide(k.thread_id()));
}

/// For each shift, how many records of the part have this thread's number as their digit.
std::vector<Value> count_digits(SortBuilder& k, const TileShape& shape, const Records& from,
                                const Part& part, const std::vector<Value>& shifts) {
  const int threads = shape.threads();
  const int unroll = std::min(shape.items, 8);
  std::vector<std::uint32_t> histograms;
  for (std::size_t i = 0; i < shifts.size(); ++i) {
    histograms.push_back(k.on_chip(Space::shared, DType::i32, threads));
    k.store({histograms.back()}, k.thread_id(), 0, k.number(0));
  }
  k.barrier();
  k.for_range(k.thread_id(), part.valid, k.number(unroll * threads), [&](Value at) {
    const auto exists = [&](int i) { return k.less(k.number(i * threads), k.sub(part.valid, at)); };
    std::vector<Record> records;
    for (int i = 0; i < unroll; ++i) {
      records.push_back(k.read(from, k.add(part.first, k.wide(at)), i * threads, exists(i)));
    }
    for (int i = 0; i < unroll; ++i) {
      k.if_then(exists(i), [&] {
        for (std::size_t s = 0; s < shifts.size(); ++s) {
          const Value digit = k.digit(records[i], shifts[s], shape.digit_bits);
          k.atomic(ScalarOp::add, histograms[s], digit, k.number(1));
        }
      });
    }
  });
  k.barrier();
  std::vector<Value> counts;
  for (const std::uint32_t histogram : histograms) {
    counts.push_back(k.wide(k.load({histogram}, k.thread_id())));
  }
  return counts;
}

/// Moves a tile to its places in the row. `counted` gets the tile's count of this thread's digit as
/// early as possible; `destination` gives the place of the first of them, as late as possible.
void move_tile(SortBuilder& k, const TileShape& shape, const Round& round, const Part& part,
               const std::function<void(Value)>& counted,
               const std::function<Value()>& destination) {
  const Value shift = k.shift(round.shift);
  TileSorter tile(k, shape, part.valid);
  counted(k.wide(tile.count(k.source(round.from, part.row), part.first, shift)));
  const Value start = k.wide(tile.arrange());
  const std::uint32_t offsets = k.on_chip(Space::shared, k.type(start).element, shape.threads());
  k.store({offsets}, k.thread_id(), 0, k.sub(destination(), start));
  k.barrier();
  const Records to = k.sink(round.to, part.row);
  tile.for_positions([&](Value position, Value exists) {
    const Record record = k.read(tile.sorted(), position);
    const Value offset = k.load({offsets}, k.digit(record, shift, shape.digit_bits));
    k.write(to, k.add(offset, k.wide(position)), record, exists);
  });
}

void launch_round(SortBuilder& k, const TileShape& shape, std::int64_t tiles, const char* how) {
  k.launch("round", tiles, fmt::format("sort: moves tiles of {} by a digit, {}", shape.size(), how),
           2 * k.plan().record_bytes(), 100);
}

/// What tiles tell later ones of a digit. A word is four times a count, plus a flag for whether
/// that is the tile's own count or the place after its last record; with no flag it is not there
/// yet. Since a flag and its count are one word, relaxed accesses are enough.
class LookBack {
 public:
  LookBack(SortBuilder& k, const TileShape& shape, ir::LogicalBufferId buffer, Value line)
      : k_(k),
        threads_(shape.threads()),
        word_(k.plan().problem.index == DType::i32 ? DType::u32 : DType::u64),
        access_{.array = k.bind(buffer, word_, true), .ordering = kernel::Ordering::relaxed},
        own_(entry(k, shape, line)) {}

  void publish_count(Value count, Value mask) { publish(count, is_count, mask); }
  void publish_end(Value end) { publish(end, is_end, no_value); }

  /// The place after the records of the `before` earlier tiles, the first of which gives its end.
  /// Several words are read at once, since the walk is bound by the latency of memory.
  Value walk(Value before) {
    const Value sum = k_.variable(k_.integer(word_, 0));
    const Value passed = k_.variable(k_.like(before, 0));
    k_.loop([&] {
      Value steps = k_.get(passed);
      Value total = k_.get(sum);
      const Value nearest = k_.sub(own_, k_.times(steps, threads_));
      std::vector<Value> words;
      for (int i = 1; i <= window; ++i) {
        const Value exists = k_.at_most(k_.like(before, i), k_.sub(before, steps));
        words.push_back(k_.load(access_, nearest, std::int64_t{-i} * threads_, 1, exists));
      }
      Value going = k_.integer(DType::boolean, 1);
      Value done = k_.integer(DType::boolean, 0);
      for (const Value word : words) {
        total = k_.select(going, k_.add(total, k_.bit_op(ScalarOp::shr, word, 2)), total);
        done = k_.select(going, has(word, is_end), done);
        going = k_.select(going, has(word, is_count), going);
        steps = k_.add(steps, k_.wide(going));
      }
      k_.set(sum, total);
      k_.set(passed, steps);
      k_.break_if(done);
    });
    return k_.wide(k_.get(sum));
  }

 private:
  static constexpr int is_count = 1, is_end = 2;
  static constexpr int window = 8;

  void publish(Value value, int flag, Value mask) {
    k_.store(access_, own_, 0, k_.plus(k_.times(k_.cast(value, word_), 4), flag), mask);
  }
  Value has(Value word, int flag) {
    return k_.cast(k_.bit_op(ScalarOp::bit_and, word, flag), DType::boolean);
  }

  SortBuilder& k_;
  int threads_;
  DType word_;
  kernel::Access access_;
  Value own_;
};

/// Numbers the groups in the order in which they start, so that none waits for a later one.
Value take_ticket(SortBuilder& k, std::uint32_t counters, Value which) {
  const DType dtype = k.plan().problem.index;
  const std::uint32_t ticket = k.on_chip(Space::shared, dtype, 1);
  k.if_then(k.equal(k.thread_id(), k.number(0)), [&] {
    k.store({ticket}, k.number(0), 0,
            k.atomic(ScalarOp::add, counters, which, k.integer(dtype, 1)));
  });
  k.barrier();
  return k.load({ticket}, k.number(0));
}

/// Adds each row's counts to the line `round * rows + row` of `totals`.
void count_all_digits(Plan& plan, const TileShape& shape, const std::vector<Round>& rounds,
                      ir::LogicalBufferId totals) {
  const SortProblem& problem = plan.problem;
  const std::int64_t share = ceil_div(problem.count(), std::int64_t{8} * plan.target.processors);
  const std::int64_t size = round_up(std::min<std::int64_t>(share, 1 << 24), shape.size());
  SortBuilder k(plan, shape.threads());
  const Part part(k, k.group_id(), size);
  std::vector<Value> shifts;
  for (const Round& round : rounds) shifts.push_back(k.number(round.shift));
  const std::vector<Value> counts = count_digits(k, shape, k.source({}, part.row), part, shifts);
  const std::uint32_t table = k.bind(totals, problem.index, true);
  const Value rows = k.size(problem.rows);
  for (const Round& round : rounds) {
    const Value line = k.add(k.times(rows, round.number), part.row);
    k.atomic(ScalarOp::add, table, entry(k, shape, line), counts[round.number]);
  }
  k.launch("count", problem.rows * ceil_div(problem.length, size), "sort: counts every digit",
           size_of(problem.dtype), 2.0 * plan.key_bits());
}

/// A group for each row and digit turns the tiles' counts into running sums, and gives the total.
void sum_counts(Plan& plan, const TileShape& shape, ir::LogicalBufferId counts,
                ir::LogicalBufferId totals) {
  const std::int64_t tiles = ceil_div(plan.problem.length, shape.size());
  const int threads = tiles <= 256 ? lanes : shape.threads();
  SortBuilder k(plan, threads);
  const std::uint32_t table = k.bind(counts, plan.problem.index, true);
  const Value per_row = k.size(tiles);
  const Value share = k.size(ceil_div(tiles, threads));
  const Value line = k.mul(k.wide(k.group_id()), per_row);
  const Value first = k.add(line, k.mul(k.wide(k.thread_id()), share));
  const Value limit = k.least(k.add(first, share), k.add(line, per_row));

  const Value sum = k.variable(k.like(first, 0));
  const auto accumulate = [&](bool stores) {
    k.for_range(first, limit, k.like(first, 1), [&](Value at) {
      const Value before = k.get(sum);
      k.set(sum, k.add(before, k.load({table}, at)));
      if (stores) k.store({table}, at, 0, before);
    });
  };
  accumulate(false);
  k.set(sum, sum_before(k, threads, k.get(sum)));
  accumulate(true);
  k.store({k.bind(totals, plan.problem.index, true)}, k.group_id(), 0, k.get(sum),
          k.equal(k.thread_id(), k.number(threads - 1)));
  k.launch("sum", plan.problem.rows * shape.threads(), "sort: sums the tiles' counts",
           8.0 / shape.items, 1);
}

}  // namespace

void radix_sort_onesweep(Plan& plan, const TileShape& shape) {
  const SortProblem& problem = plan.problem;
  const std::vector<Round> rounds = plan.add_rounds(shape.digit_bits);
  const std::int64_t tiles = problem.rows * ceil_div(problem.length, shape.size());
  const std::int64_t line_bytes = std::int64_t{shape.threads()} * size_of(problem.index);
  // The totals are followed by a line that holds each round's next ticket.
  const std::int64_t total_lines = std::ssize(rounds) * problem.rows;
  const ir::LogicalBufferId totals = plan.add_buffer((total_lines + 1) * line_bytes, true);
  const ir::LogicalBufferId words = plan.add_buffer(std::ssize(rounds) * tiles * line_bytes, true);
  count_all_digits(plan, shape, rounds, totals);

  for (const Round& round : rounds) {
    SortBuilder k(plan, shape.threads());
    const std::uint32_t table = k.bind(totals, problem.index, true);
    const Value ticket =
        take_ticket(k, table, k.size((total_lines * shape.threads()) + round.number));
    const Part part(k, ticket, shape.size());
    const Value follows = k.less(k.like(part.number, 0), part.number);
    LookBack others(k, shape, words, k.add(k.size(round.number * tiles), part.id));
    const Value line = k.add(k.size(round.number * problem.rows), part.row);
    Value count = no_value;
    const auto publish = [&](Value own) { others.publish_count(count = own, follows); };
    move_tile(k, shape, round, part, publish, [&] {
      const Value place = k.variable(count);
      k.if_then(
          follows, [&] { k.set(place, others.walk(part.number)); },
          [&] {
            k.set(place, sum_before(k, shape.threads(), k.load({table}, entry(k, shape, line))));
          });
      others.publish_end(k.add(k.get(place), count));
      return k.get(place);
    });
    launch_round(k, shape, tiles, "with look-back");
  }
}

void radix_sort_in_phases(Plan& plan, const TileShape& shape) {
  const SortProblem& problem = plan.problem;
  const std::int64_t tiles = problem.rows * ceil_div(problem.length, shape.size());
  const std::int64_t line_bytes = std::int64_t{shape.threads()} * size_of(problem.index);
  const ir::LogicalBufferId counts = plan.add_buffer(tiles * line_bytes);  // by row, digit and tile
  const ir::LogicalBufferId totals = plan.add_buffer(problem.rows * line_bytes);
  const auto own_count = [&](SortBuilder& k, const Part& part) {
    return k.add(k.mul(entry(k, shape, part.row), part.per_row), part.number);
  };

  for (const Round& round : plan.add_rounds(shape.digit_bits)) {
    SortBuilder c(plan, shape.threads());
    const Part counted(c, c.group_id(), shape.size());
    const Records from = c.source(round.from, counted.row);
    const Value count = count_digits(c, shape, from, counted, {c.shift(round.shift)}).front();
    c.store({c.bind(counts, problem.index, true)}, own_count(c, counted), 0, count);
    c.launch("count", tiles, "sort: counts a digit in each tile", plan.record_bytes(), 10);

    sum_counts(plan, shape, counts, totals);

    SortBuilder k(plan, shape.threads());
    const Part part(k, k.group_id(), shape.size());
    const Value total = k.load({k.bind(totals, problem.index, false)}, entry(k, shape, part.row));
    const Value earlier = k.load({k.bind(counts, problem.index, false)}, own_count(k, part));
    move_tile(
        k, shape, round, part, [](Value /*count*/) {},
        [&] { return k.add(sum_before(k, shape.threads(), total), earlier); });
    launch_round(k, shape, tiles, "to counted places");
  }
}

}  // namespace kiln::detail::passes::sort
