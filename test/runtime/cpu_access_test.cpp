#include <sys/mman.h>
#include <unistd.h>

#include <cmath>
#include <numeric>

#include "runtime/cpu_kernel.hpp"

namespace kiln::detail::test {
namespace {

using kernel::no_value;
using kernel::Opcode;
using enum DType;

/// A page between two that fault when touched.
template <class T>
class FencedPage {
 public:
  FencedPage() { mprotect(begin(), bytes_, PROT_READ | PROT_WRITE); }
  ~FencedPage() { munmap(mapping_, 3 * bytes_); }
  FencedPage(const FencedPage&) = delete;
  FencedPage& operator=(const FencedPage&) = delete;

  [[nodiscard]] T* begin() const { return static_cast<T*>(mapping_) + size(); }
  [[nodiscard]] T* end() const { return begin() + size(); }
  [[nodiscard]] int size() const { return static_cast<int>(bytes_ / sizeof(T)); }

 private:
  std::size_t bytes_ = sysconf(_SC_PAGESIZE);
  void* mapping_ = mmap(nullptr, 3 * bytes_, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
};

class CpuAccess : public OnEveryCpu {
 protected:
  /// Copies `active` strided lanes from one page to another, and all lanes to a third array. The
  /// last active lane is at the edge of the page.
  template <class T>
  void check_stride(DType dtype, int stride, int active) {
    SCOPED_TRACE(testing::Message() << "stride " << stride << ", lanes " << active);
    const FencedPage<T> from;
    const FencedPage<T> to;
    for (int i = 0; i < from.size(); ++i) from.begin()[i] = static_cast<T>((i % 250) + 1);
    const int start = (stride > 0 ? from.size() - 1 : 0) - ((active - 1) * stride);

    RawKernel k;
    const auto ids = k.add(Opcode::lane_ids, {i32, lanes()});
    const auto limit = k.add(Opcode::splat, {i32, lanes()}, {k.constant(active)});
    const auto mask = active == lanes() ? no_value : k.compute(ScalarOp::lt, boolean, {ids, limit});
    const auto value = k.load({k.global(dtype), stride}, lanes(), k.constant(start), mask);
    k.store({k.global(dtype), stride}, k.constant(start), value, mask);
    k.store({k.global(dtype)}, k.constant(0), value);
    std::vector<T> seen(lanes(), 1);
    run(k, 1, {address(from.begin()), address(to.begin()), address(seen.data())});

    std::vector<T> wanted_seen(lanes());
    std::vector<T> wanted_page(to.size());
    for (int i = 0, at = start; i < active; ++i, at += stride)
      wanted_seen[i] = wanted_page[at] = from.begin()[at];
    EXPECT_EQ(seen, wanted_seen);
    EXPECT_EQ(std::vector<T>(to.begin(), to.end()), wanted_page);
  }
};
KILN_ON_EVERY_CPU(CpuAccess);

TEST_P(CpuAccess, StridesAndMasksTouchOnlyTheirLanes) {
  for (const int stride : {1, -1, 2, -3, 4, 7}) {
    for (const int active : {lanes(), 3}) {
      check_stride<std::uint8_t>(u8, stride, active);
      check_stride<double>(f64, stride, active);
    }
  }
}

TEST_P(CpuAccess, GathersAndTheLastCollidingLaneWins) {
  RawKernel k;
  const auto index = k.load({k.global(i32)}, 4, k.constant(0));
  k.store({k.global(f32)}, index,
          k.compute(ScalarOp::cast, f32, {k.add(Opcode::lane_ids, {i32, 4})}));
  k.store({k.global(f32)}, k.constant(0), k.load({1}, 4, index));
  const std::vector indices{1, -1, 1, 0};
  std::vector<float> table(3);
  std::vector<float> gathered(4);
  run(k, 1, {address(indices.data()), address(&table[1]), address(gathered.data())});
  EXPECT_EQ(table, (std::vector<float>{1, 3, 2}));
  EXPECT_EQ(gathered, (std::vector<float>{2, 1, 2, 3}));
}

TEST_P(CpuAccess, AFalseOneLaneMaskTouchesNothing) {
  RawKernel k;
  k.parameters = {boolean};
  const auto mask = k.add(Opcode::parameter, {boolean});
  const auto value = k.load({k.global(f32)}, 4, k.constant(0), mask);
  k.store({0}, k.constant(0), value, mask);
  k.add(Opcode::prefetch, {}, {k.constant(0)});
  k.store({k.global(f32)}, k.constant(0), value);
  std::vector<float> seen(4, 1);
  run(k, 1, {0, address(seen.data()), 0});
  EXPECT_EQ(seen, std::vector<float>(4, 0));
}

TEST_P(CpuAccess, AtomicsFromManyGroupsAllArrive) {
  RawKernel k;
  const auto update = [&](ScalarOp op, DType dtype) {
    const auto value = k.compute(ScalarOp::cast, dtype, {k.add(Opcode::group_id)});
    k.add({Opcode::atomic, {dtype}, {k.constant(0), no_value, value}, 0, op, {k.global(dtype)}});
  };
  update(ScalarOp::add, i64);
  update(ScalarOp::add, f64);
  update(ScalarOp::max, f32);
  update(ScalarOp::min, f32);
  update(ScalarOp::min, u32);
  std::int64_t whole = 0;
  double total = 0;
  std::vector<float> extremes{-1, std::nanf("")};
  std::uint32_t least = 0x80000000;
  run(k, 20000,
      {address(&whole), address(&total), address(extremes.data()), address(&extremes[1]),
       address(&least)});
  EXPECT_EQ(whole, 199990000);
  EXPECT_EQ(total, 199990000);
  EXPECT_EQ(extremes[0], 19999);
  EXPECT_TRUE(std::isnan(extremes[1]));
  EXPECT_EQ(least, 0U);
}

TEST_P(CpuAccess, LoopsBranchesAndALargeLocalArray) {
  constexpr int size = 1 << 16;
  RawKernel k;
  k.arrays = {{kernel::Space::local, i32, size}};
  const auto zero = k.constant(0);
  const auto one = k.constant(1);
  const auto group = k.add(Opcode::group_id);
  const auto i = k.add(Opcode::for_begin, {i32}, {zero, k.constant(size), one});
  k.store({0}, i, i);
  k.add(Opcode::end);

  // Adds the odd numbers below the group's, and takes off 1 for each even one.
  const auto total = k.add(Opcode::variable, {i32}, {zero});
  const auto at = k.add(Opcode::variable, {i32}, {zero});
  const auto increase = [&](kernel::Value variable, kernel::Value by) {
    k.add(Opcode::set, {i32},
          {variable, k.compute(ScalarOp::add, i32, {k.add(Opcode::get, {i32}, {variable}), by})});
  };
  k.add(Opcode::loop_begin);
  const auto n = k.load({0}, 1, k.add(Opcode::get, {i32}, {at}));
  k.add(Opcode::break_if, {}, {k.compute(ScalarOp::le, boolean, {group, n})});
  k.add(Opcode::if_begin, {},
        {k.compute(ScalarOp::cast, boolean, {k.compute(ScalarOp::bit_and, i32, {n, one})})});
  increase(total, n);
  k.add(Opcode::else_begin);
  increase(total, k.constant(-1));
  k.add(Opcode::end);
  increase(at, one);
  k.add(Opcode::end);
  k.store({k.global(i32)}, group, k.add(Opcode::get, {i32}, {total}));

  std::vector<int> totals(7);
  run(k, 7, {address(totals.data())});
  EXPECT_EQ(totals, (std::vector{0, -1, 0, -1, 2, 1, 6}));
}

TEST_P(CpuAccess, LanesMove) {
  RawKernel k;
  const auto ids = k.add(Opcode::lane_ids, {i16, 3});
  const auto last = k.add(Opcode::extract, {i16}, {ids}, 2);
  const auto packed =
      k.add(Opcode::pack, {i16, 3}, {k.constant(7, i16), last, k.constant(-9, i16)});
  const auto mixed = k.add({.opcode = Opcode::permute,
                            .type = {i16, 4},
                            .operands = {ids, packed},
                            .pattern = {5, 1, 3, 4}});
  k.store({k.global(i16)}, k.constant(0), mixed);
  const auto found =
      k.add(Opcode::any, {boolean}, {k.compute(ScalarOp::lt, boolean, {packed, ids})});
  k.store({0}, k.constant(4), k.compute(ScalarOp::cast, i16, {found}));
  std::vector<std::int16_t> out(5);
  run(k, 1, {address(out.data())});
  EXPECT_EQ(out, (std::vector<std::int16_t>{-9, 1, 7, 2, 1}));
}

}  // namespace
}  // namespace kiln::detail::test
