#include <gmock/gmock.h>

#include <cstring>

#include "ir/kernel/builder.hpp"
#include "ir/kernel/interpret.hpp"
#include "ir/kernel/verify.hpp"
#include "kiln/error.hpp"

namespace kiln::detail::kernel {
namespace {

using testing::ElementsAre;

/// A kernel on two zeroed arrays of i32.
struct Sketch : Builder {
  explicit Sketch(int group_size = 64) : Builder(group_size) {}

  Value number(int value) { return integer(DType::i32, value); }
  Value is_thread(int id) { return equal(thread_id(), number(id)); }
  std::uint32_t scratch(Space space) { return array({space, DType::i32, 64, true}); }

  /// Gives `out`.
  std::vector<int> run(int groups = 1, std::size_t size = 64, bool one_buffer = false) const {
    const Kernel kernel = finish("sketch");
    verify(kernel);
    Memory first = Memory::holding(std::vector<std::byte>(4 * size));
    Memory second = first;
    interpret(kernel, groups, std::array{&first, one_buffer ? &first : &second}, {});
    std::vector<int> values(size);
    std::memcpy(values.data(), first.bytes.data(), 4 * size);
    return values;
  }

  void expect_fault(const char* words, int groups = 1, bool one_buffer = false) const {
    EXPECT_THAT([&] { run(groups, 64, one_buffer); },
                testing::ThrowsMessage<InternalError>(testing::HasSubstr(words)));
  }

  std::uint32_t out = array({.element = DType::i32, .written = true});
  std::uint32_t other = array({.element = DType::i32, .written = true});
};

TEST(KernelInterpreter, ComputesOnVectors) {
  Sketch k(1);
  const Value ids = k.lane_ids({DType::i32, 4});
  const Value mixed = k.permute(ids, k.mul(ids, k.number(10)), {7, 0, 5, 2});
  k.store({.array = k.out, .stride = -2}, k.number(5), 1, mixed, k.less(ids, k.number(3)));
  k.store({k.out}, k.splat(k.number(1), 4), 0, mixed);
  k.store({k.out}, k.number(7), 0, k.extract(k.load({k.out}, k.add(ids, ids), 0, 4), 3));
  k.store({k.out}, k.number(0), 0, k.cast(k.any(k.equal(mixed, k.number(10))), DType::i32));
  EXPECT_THAT(k.run(1, 8), ElementsAre(1, 2, 10, 0, 0, 0, 30, 30));
}

TEST(KernelInterpreter, ExchangesWithinEachWarp) {
  Sketch k;
  const Value votes = k.ballot(k.less(k.thread_id(), k.number(35)));
  const Value count = k.cast(k.compute(ScalarOp::popcount, {votes}), DType::i32);
  k.store({k.out}, k.thread_id(), 0, k.add(count, k.shuffle(k.thread_id(), k.number(2))));
  const std::vector<int> values = k.run();
  EXPECT_EQ(values[0], 32 + 2);
  EXPECT_EQ(values[63], 3 + 34);
}

Sketch rotation(int barriers) {
  Sketch k;
  const std::uint32_t shared = k.scratch(Space::shared);
  const Value value = k.variable(k.thread_id());
  k.store({shared}, k.thread_id(), 0, k.number(0));
  k.barrier();
  k.for_range(k.number(0), k.number(3), k.number(1), [&](Value /*round*/) {
    k.store({shared}, k.thread_id(), 0, k.get(value));
    if (barriers > 0) k.barrier();
    k.set(value, k.load({shared}, k.remainder(k.add(k.thread_id(), k.number(1)), 64)));
    if (barriers > 1) k.barrier();
  });
  k.store({k.out}, k.thread_id(), 0, k.get(value));
  return k;
}

TEST(KernelInterpreter, FindsAMissingBarrier) {
  EXPECT_EQ(rotation(2).run()[62], 1);
  rotation(1).expect_fault("race");
  rotation(0).expect_fault("race");
}

TEST(KernelInterpreter, FindsRacesBetweenGroupsAndThroughAliases) {
  Sketch same_element;
  same_element.store({same_element.out}, same_element.thread_id(), 0, same_element.group_id());
  same_element.expect_fault("race", 2);

  Sketch k(1);
  k.store({k.out}, k.group_id(), 0, k.load({k.other}, k.group_id(), 1));
  EXPECT_NO_THROW(k.run(8));
  k.expect_fault("race", 8, true);
}

/// Each group adds one to what the group with the ticket before its own wrote.
Sketch chain(Ordering on_load, Ordering on_store, bool tickets = true) {
  Sketch k(1);
  const Value place =
      tickets ? k.atomic(ScalarOp::add, k.other, k.number(0), k.number(1)) : k.group_id();
  k.if_then(k.less(k.number(0), place), [&] {
    const Access flag{.array = k.other, .ordering = on_load};
    k.loop([&] { k.break_if(k.cast(k.load(flag, place), DType::boolean)); });
  });
  k.store({k.out}, place, 1, k.add(k.load({k.out}, place), k.number(1)));
  k.store({.array = k.other, .ordering = on_store}, place, 1, k.number(1));
  return k;
}

TEST(KernelInterpreter, OrdersGroupsByReleaseAndAcquire) {
  EXPECT_EQ(chain(Ordering::acquire, Ordering::release).run(40)[40], 40);
  chain(Ordering::relaxed, Ordering::release).expect_fault("race", 40);
  chain(Ordering::acquire, Ordering::relaxed).expect_fault("race", 40);
}

TEST(KernelInterpreter, FindsAWaitForAGroupThatHasNotStarted) {
  chain(Ordering::acquire, Ordering::release, false).expect_fault("no running group", 40);
}

TEST(KernelInterpreter, FindsBadAccesses) {
  for (const int offset : {-1, 1}) {
    Sketch k;
    k.store({k.out}, k.thread_id(), offset, k.number(1));
    k.expect_fault("out of bounds");
  }
  for (const Space space : {Space::shared, Space::local}) {
    Sketch k;
    k.store({k.out}, k.thread_id(), 0, k.load({k.scratch(space)}, k.thread_id()));
    k.expect_fault("uninitialised");
  }
  Sketch k(1);
  k.store({.array = k.out, .aligned = true}, k.number(2), 0, k.splat(k.number(1), 4));
  k.expect_fault("misaligned");
}

TEST(KernelInterpreter, FindsDivergence) {
  Sketch group;
  group.if_then(group.less(group.thread_id(), group.number(32)), [&] { group.barrier(); });
  group.expect_fault("the group has diverged");

  Sketch k;
  k.if_then(k.is_thread(3),
            [&] { k.store({k.out}, k.number(0), 0, k.shuffle(k.thread_id(), k.number(0))); });
  k.expect_fault("the warp has diverged");
}

TEST(KernelInterpreter, FindsACounterThatOverflows) {
  Sketch k(1);
  k.for_range(k.number(0), k.number(INT32_MAX), k.number(1 << 30), [](Value /*i*/) {});
  k.expect_fault("overflows");
}

}  // namespace
}  // namespace kiln::detail::kernel
