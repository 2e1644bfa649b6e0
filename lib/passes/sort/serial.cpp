// Sorts for groups of one thread. The shortest rows are ranked, a vector of keys at a time. A row
// that stays in cache is radix sorted by one thread, a byte to a round. A longer one is cut into
// chunks, and each round is two kernels: one counts the digits of every chunk, and the other moves
// each chunk to the places that those counts give.

#include <algorithm>
#include <array>

#include "ir/support.hpp"
#include "passes/sort/sort_builder.hpp"

namespace kiln::detail::passes::sort {
namespace {

constexpr int digit_bits = 8;
constexpr int radix = 1 << digit_bits;
/// Two copies of such a row fit on any thread's stack.
constexpr int longest_local_row = 2048;
constexpr std::int64_t shortest_chunk = 1 << 14;
constexpr std::int64_t most_chunks = 64;

/// Counting sort on one digit, of a range of records.
class Counters {
 public:
  explicit Counters(SortBuilder& k)
      : k_(k), array_(k.on_chip(Space::local, k.plan().problem.index, radix)) {}

  [[nodiscard]] std::uint32_t array() const { return array_; }

  void count(const Records& from, Value first, Value limit, Value shift) {
    k_.for_range(k_.number(0), k_.number(radix), k_.number(16), [&](Value digit) {
      for (int i = 0; i < 16; ++i) k_.store({array_}, digit, i, k_.wide(k_.number(0)));
    });
    visit(from, first, limit, shift, [](const Record& /*record*/, Value /*before*/) {});
  }

  /// Turns counts into the positions where the digits start, each moved on by `skipped`.
  void accumulate(const std::function<Value(Value digit)>& skipped) {
    const Value sum = k_.variable(k_.wide(k_.number(0)));
    k_.for_each(k_.number(radix), [&](Value digit) {
      const Value start = k_.get(sum);
      k_.set(sum, k_.add(start, k_.load({array_}, digit)));
      k_.store({array_}, digit, 0, k_.add(start, skipped(digit)));
    });
  }

  void scatter(const Records& from, const Records& to, Value first, Value limit, Value shift) {
    visit(from, first, limit, shift,
          [&](const Record& record, Value position) { k_.write(to, position, record); });
  }

 private:
  /// Gives each record with its digit's counter, and adds one to that.
  void visit(const Records& from, Value first, Value limit, Value shift,
             const std::function<void(const Record&, Value)>& use) {
    k_.for_range(first, limit, k_.like(first, 1), [&](Value i) {
      const Record record = k_.read(from, i);
      const Value digit = k_.digit(record, shift, digit_bits);
      const Value counter = k_.load({array_}, digit);
      k_.store({array_}, digit, 0, k_.plus(counter, 1));
      use(record, counter);
    });
  }

  SortBuilder& k_;
  std::uint32_t array_;
};

/// Calls `body` for each row of the group, and gives the number of groups.
std::int64_t for_rows(SortBuilder& k, const std::function<void(Value)>& body) {
  const SortProblem& problem = k.plan().problem;
  const std::int64_t per_group = ceil_div(longest_local_row, problem.length);
  const Value share = k.size(per_group);
  const Value first = k.mul(k.wide(k.group_id()), share);
  k.for_range(first, k.least(k.add(first, share), k.size(problem.rows)), k.like(first, 1), body);
  return ceil_div(problem.rows, per_group);
}

/// An element's place is the number of those that precede it, counted for a vector at a time.
void rank_rows(Plan& plan) {
  SortBuilder k(plan, 1);
  const int width = plan.target.simd ? plan.target.vector_bytes / size_of(k.key_type()) : 1;
  const std::uint32_t keys = k.on_chip(Space::local, k.key_type(), longest_ranked_row);
  const std::uint32_t ranks = k.on_chip(Space::local, DType::i32, longest_ranked_row);
  const Value length = k.cast(k.length(), DType::i32);
  k.for_range(k.number(0), length, k.number(width),
              [&](Value i) { k.store({keys}, i, 0, k.splat(k.integer(k.key_type(), 0), width)); });
  const std::int64_t groups = for_rows(k, [&](Value row) {
    const Records from = k.source({}, row);
    const Records to = k.sink({}, row);
    k.for_each(length, [&](Value i) { k.store({keys}, i, 0, k.key(k.read(from, i))); });
    k.for_range(k.number(0), length, k.number(width), [&](Value i) {
      const Value own = k.load({keys}, i, 0, width);
      const Value positions = width == 1 ? i : k.add(i, k.lane_ids({DType::i32, width}));
      const Value rank = k.variable(k.splat(k.number(0), width));
      k.for_each(length, [&](Value j) {
        const Value before = k.precedes(k.load({keys}, j), j, own, positions);
        k.set(rank, k.add(k.get(rank), k.cast(before, DType::i32)));
      });
      k.store({ranks}, i, 0, k.get(rank));
    });
    k.for_each(length, [&](Value i) { k.write(to, k.load({ranks}, i), k.read(from, i)); });
  });
  k.launch("rank", groups, "sort: each element counts those before it", 2 * plan.record_bytes(),
           40 + (4.0 * static_cast<double>(plan.problem.length)));
}

/// Two copies of a row, between which it moves: on the stack, or else in the scratch buffers.
std::array<Records, 2> row_copies(SortBuilder& k, Plan& plan, Value row) {
  if (plan.problem.length <= longest_local_row) {
    return {k.records_on_chip(Space::local, longest_local_row),
            k.records_on_chip(Space::local, longest_local_row)};
  }
  const std::vector<Round> rounds = plan.add_rounds(digit_bits);
  std::array<Records, 2> copies;
  for (std::size_t i = 0; i < copies.size() && rounds[i].to; ++i)
    copies[i] = k.sink(rounds[i].to, row);
  return copies;
}

void radix_sort_rows(Plan& plan) {
  SortBuilder k(plan, 1);
  Counters counters(k);
  const Value zero = k.like(k.length(), 0);
  const int rounds = plan.key_bits() / digit_bits;
  const std::int64_t groups = for_rows(k, [&](Value row) {
    const std::array copies = row_copies(k, plan, row);
    Records from = k.source({}, row);
    for (int round = 0; round < rounds; ++round) {
      const Records to = round + 1 == rounds ? k.sink({}, row) : copies.at(round % 2);
      const Value shift = k.number(round * digit_bits);
      counters.count(from, zero, k.length(), shift);
      counters.accumulate([&](Value /*digit*/) { return zero; });
      counters.scatter(from, to, zero, k.length(), shift);
      from = to;
    }
  });
  k.launch("rows", groups, "sort: radix rounds over a row in cache", 2 * plan.record_bytes(),
           100.0 * rounds);
}

/// A group's part of a long row.
struct Chunk {
  Chunk(SortBuilder& k, std::int64_t size)
      : count(k.size(ceil_div(k.plan().problem.length, size))) {
    const Value span = k.size(size);
    std::tie(row, number) = k.divide(k.wide(k.group_id()), count);
    first = k.mul(number, span);
    limit = k.least(k.add(first, span), k.length());
  }

  Value count, row, number, first, limit;
};

/// Each round counts the digits of every chunk, and then moves the chunks independently.
void radix_sort_chunks(Plan& plan) {
  const SortProblem& problem = plan.problem;
  const std::int64_t size = std::max(shortest_chunk, ceil_div(problem.length, most_chunks));
  const std::int64_t groups = problem.rows * ceil_div(problem.length, size);
  const ir::LogicalBufferId table = plan.add_buffer(groups * radix * size_of(problem.index));

  const auto count = [&](const Round& round) {
    SortBuilder k(plan, 1);
    const Chunk chunk(k, size);
    Counters counters(k);
    counters.count(k.source(round.from, chunk.row), chunk.first, chunk.limit, k.shift(round.shift));
    const std::uint32_t counts = k.bind(table, problem.index, true);
    k.for_each(k.number(radix), [&](Value digit) {
      const Value at = k.add(k.times(k.wide(k.group_id()), radix), k.wide(digit));
      k.store({counts}, at, 0, k.load({counters.array()}, digit));
    });
    k.launch("count", groups, "sort: counts a digit in each chunk", plan.record_bytes(), 30);
  };

  const auto scatter = [&](const Round& round) {
    SortBuilder k(plan, 1);
    const Chunk chunk(k, size);
    Counters counters(k);
    const std::uint32_t counts = k.bind(table, problem.index, false);
    const std::uint32_t earlier = k.on_chip(Space::local, problem.index, radix);
    const int width = plan.target.simd ? 16 : 1;
    k.for_range(k.number(0), k.number(radix), k.number(width), [&](Value digit) {
      const Value sum = k.variable(k.splat(k.like(chunk.row, 0), width));
      const auto add_chunks = [&](Value first, Value limit, std::uint32_t into) {
        k.for_range(first, limit, k.like(first, 1), [&](Value other) {
          const Value start = k.times(k.add(k.mul(chunk.row, chunk.count), other), radix);
          k.set(sum, k.add(k.get(sum), k.load({counts}, k.add(start, k.wide(digit)), 0, width)));
        });
        k.store({into}, digit, 0, k.get(sum));
      };
      add_chunks(k.like(chunk.row, 0), chunk.number, earlier);
      add_chunks(chunk.number, chunk.count, counters.array());
    });
    counters.accumulate([&](Value digit) { return k.load({earlier}, digit); });
    const Records from = k.source(round.from, chunk.row);
    const Records to = k.sink(round.to, chunk.row);
    counters.scatter(from, to, chunk.first, chunk.limit, k.shift(round.shift));
    k.launch("scatter", groups, "sort: moves each chunk by a digit", 2 * plan.record_bytes(), 70);
  };

  for (const Round& round : plan.add_rounds(digit_bits)) {
    count(round);
    scatter(round);
  }
}

}  // namespace

void plan_serial(Plan& plan) {
  if (plan.problem.length <= longest_ranked_row) return rank_rows(plan);
  if (plan.problem.length <= shortest_chunk) return radix_sort_rows(plan);
  radix_sort_chunks(plan);
}

}  // namespace kiln::detail::passes::sort
