// The loop IR's transforms, one at a time: a tree goes in, and the tree that comes out is compared
// as text, verified, lowered and run against the graph interpreter.

#include "passes/transforms/transforms.hpp"

#include <gmock/gmock.h>

#include "passes/loops/print.hpp"
#include "passes/loops_fixture.hpp"

namespace kiln::test {
namespace {

using namespace detail::passes;
using namespace detail::passes::transform;
using detail::ir::cpu_target;
using detail::ir::cuda_target;

constexpr std::string_view row_scans =
    "%x: i32[3, 1000] = input(0)\n%y = scan.sum(%x, axis=1)\noutput %y";
constexpr std::string_view normalise = R"(%x: i32[3, 200] = input(0)
  %square = mul(%x, %x)
  %cube = mul(%square, %x)
  %total = reduce.sum(%cube, axes=[1], keepdims=true)
  %y = sub(%cube, %total)
  output %y)";

TEST(Transforms, PlainLoopsHoistTermsAndShareReductions) {
  EXPECT_EQ(Loops(R"(%x: i32[3, 5] = input(0)
    %scale: i32[3, 1] = input(1)
    %scaled = mul(%x, %scale)
    %sum = reduce.sum(%scaled, axes=[1])
    %peak = reduce.max(%scaled, axes=[1])
    %y = sub(%sum, %peak)
    output %y)")
                .run(cpu_target(32)),
            R"(
kernel:
  serial i0 < 3 (3 x 1):
    %1: i32 = in2[i0]
    reduction over k1:
      accumulator %3: sum
      accumulator %5: max
      serial k1 < 5 (5 x 1):
        %0: i32 = in1[5 i0 + k1]
        %2: i32 = mul(%0, %1)
        %3 <- accumulate(%2)
        %5 <- accumulate(%2)
    %4: i32 = %3.0
    %6: i32 = %5.0
    %7: i32 = sub(%4, %6)
    out0[i0] = %7
)");
}

TEST(Transforms, Split) {
  EXPECT_EQ(Loops(negate).apply({Split{{i0}, 8}}).run(cpu_target(32)), R"(
kernel:
  serial i0 < 100 (13 x 8):
    serial i0 (8 x 1):
      %0: i32 = in1[i0]
      %1: i32 = neg(%0)
      out0[i0] = %1
)");
}

TEST(Transforms, BindToLanesThreadsAndTheGrid) {
  EXPECT_EQ(Loops(negate)
                .apply({Split{{i0}, 4}, Bind{{i0}, LoopKind::lane}, Split{{i0, 4}, 8},
                        Bind{{i0, 4}, LoopKind::thread}, Bind{{i0, 32}, LoopKind::grid}})
                .run(cuda_target()),
            R"(
kernel:
  grid.0 i0 < 100 (4 x 32), masked tail:
    thread.0 i0 (8 x 4):
      lane i0 (4 x 1):
        %0: i32 = in1[i0]
        %1: i32 = neg(%0)
        out0[i0] = %1
)");
}

TEST(Transforms, UnrollingDropsALoopOfOneTrip) {
  EXPECT_EQ(Loops(negate)
                .apply({Split{{i0}, 128}, Bind{{i0}, LoopKind::thread},
                        Bind{{i0, 128}, LoopKind::unrolled}})
                .run(cuda_target()),
            R"(
kernel:
  thread.0 i0 < 100 (128 x 1):
    %0: i32 = in1[i0]
    %1: i32 = neg(%0)
    out0[i0] = %1
)");
}

TEST(Transforms, EveryTailGivesTheSameValues) {
  for (const Tail tail : {Tail::mask, Tail::branch, Tail::peel, Tail::shift}) {
    const std::string text =
        Loops(negate)
            .apply({Split{{i0}, 8}, Bind{{i0}, LoopKind::lane}, Split{{i0, 8}, 2},
                    Bind{{i0, 8}, LoopKind::unrolled}, HandleTail{{i0, 16}, tail}})
            .run(cpu_target(32));
    EXPECT_THAT(text, testing::HasSubstr("(7 x 16), " + std::string(name_of(tail)) + " tail"));
  }
}

TEST(Transforms, Reorder) {
  EXPECT_EQ(Loops("%x: i32[6, 40] = input(0)\n%y = transpose(%x, permutation=[1, 0])\noutput %y")
                .apply({Split{{i0}, 8}, Split{{i1}, 2}, Reorder{{{i1, 2}, {i0, 8}}}})
                .run(cpu_target(32)),
            R"(
kernel:
  serial i1 < 6 (3 x 2):
    serial i0 < 40 (5 x 8):
      serial i0 (8 x 1):
        serial i1 (2 x 1):
          %0: i32 = in1[i0 + 40 i1]
          out0[6 i0 + i1] = %0
)");
}

TEST(Transforms, Fuse) {
  EXPECT_EQ(Loops("%x: i32[4, 8] = input(0)\n%b: i32[8] = input(1)\n%y = add(%x, %b)\noutput %y")
                .apply({Fuse{{{0, 1}}}})
                .run(cpu_target(32)),
            R"(
kernel:
  serial i0 < 32 (32 x 1):
    %0: i32 = in1[i0]
    %1: i32 = in2[(i0 % 8)]
    %2: i32 = add(%0, %1)
    out0[i0] = %2
)");
}

TEST(Transforms, PermuteUndoesATransposeAndKeepsPositions) {
  EXPECT_EQ(Loops(R"(%x: u8[3, 400] = input(0)
    %t = transpose(%x, permutation=[1, 0])
    %y = reduce.argmax(%t, axes=[0, 1])
    output %y)")
                .apply({Permute{0, {400, 3}, {1, 0}}})
                .run(cpu_target(32)),
            R"(
kernel:
  reduction over k0:
    accumulator %2: argmax
    serial k0 < 1200 (1200 x 1):
      %0: u8 = in1[k0]
      %1: i32 = 3 (k0 % 400) + (k0 / 400)
      %2 <- accumulate(%0, %1)
  %3: i64 = %2.0
  out0[0] = %3
)");
}

TEST(Transforms, Interleave) {
  EXPECT_EQ(Loops(row_sums)
                .apply({Split{{k1}, 4}, Bind{{k1}, LoopKind::unrolled}, Interleave{k1, 4}})
                .run(cpu_target(32)),
            R"(
kernel:
  serial i0 < 3 (3 x 1):
    reduction over k1, interleaved 4 times:
      accumulator %1: sum
      serial k1 < 100 (25 x 4):
        unrolled k1 (4 x 1):
          %0: i32 = in1[100 i0 + k1]
          %1 <- accumulate(%0)
    %2: i32 = %1.0
    out0[i0] = %2
)");
}

TEST(Transforms, BlockSums) {
  constexpr Axis k0{0, 1};
  EXPECT_EQ(Loops("%x: f32[5000] = input(0)\n%y = reduce.sum(%x, axes=[0])\noutput %y")
                .apply({BlockSums{k0}})
                .run(cpu_target(32)),
            R"(
kernel:
  reduction over k0:
    accumulator %1: sum
    serial k0 < 5000 (5 x 1024):
      serial k0 (1024 x 1):
        %0: f32 = in1[k0]
        %1 <- accumulate(%0)
      flush %1
  %2: f32 = %1.0
  out0[0] = %2
)");
}

TEST(Transforms, SplitReductionLeavesTheRestToAFinishingNest) {
  EXPECT_EQ(Loops(row_sums).apply({SplitReduction{1, 3}}).run(cpu_target(32)), R"(
kernel:
  grid.0 k1 < 100 in 3 chunks, by 1, counted by k2:
    serial i0 < 3 (3 x 1):
      reduction over k1:
        accumulator %1: sum, partial to scratch2
        serial k1 (34 x 1):
          %0: i32 = in1[100 i0 + k1]
          %1 <- accumulate(%0)
kernel:
  serial i0 < 3 (3 x 1):
    reduction over k2:
      accumulator %1: sum
      serial k2 < 3 (3 x 1):
        %0: i32 = scratch2[i0 + 3 k2]
        %1 <- accumulate(%0)
    %2: i32 = %1.0
    out0[i0] = %2
)");
}

TEST(Transforms, SplitScanTakesTheTotalsFirst) {
  EXPECT_EQ(Loops(row_scans).apply({SplitReduction{1, 4}}).run(cpu_target(32)), R"(
kernel:
  grid.0 k1 < 1000 in 4 chunks, by 1, counted by k2:
    serial i0 < 3 (3 x 1):
      reduction over k1:
        accumulator %1: sum, partial to scratch2
        serial k1 (250 x 1):
          %0: i32 = in1[1000 i0 + k1]
          %1: i32 = prefix(%0)
kernel:
  grid.0 k1 < 1000 in 4 chunks, by 1, counted by k2:
    serial i0 < 3 (3 x 1):
      reduction over k1:
        accumulator %1: sum, starts from scratch2
        serial k1 (250 x 1):
          %0: i32 = in1[1000 i0 + k1]
          %1: i32 = prefix(%0)
          %2: i32 = %1.0
          out0[1000 i0 + k1] = %2
)");
}

TEST(Transforms, HoistReduction) {
  EXPECT_EQ(Loops(row_scans)
                .apply({Split{{k1}, 8}, Bind{{k1}, LoopKind::unrolled}, SplitReduction{1, 1},
                        HoistReduction{1}})
                .run(cpu_target(32)),
            R"(
kernel:
  grid.0 k1 < 1000 in 1 chunks, by 8, counted by k2:
    serial k1 (125 x 8):
      serial i0 < 3 (3 x 1):
        reduction over k1:
          accumulator %1: sum, carried in scratch2
          serial k1 (1 x 8):
            unrolled k1 (8 x 1):
              %0: i32 = in1[1000 i0 + k1]
              %1: i32 = prefix(%0)
              %2: i32 = %1.0
              out0[1000 i0 + k1] = %2
)");
}

TEST(Transforms, ChainScan) {
  EXPECT_EQ(Loops(row_scans)
                .apply({Split{{k1}, 64}, Bind{{k1}, LoopKind::thread}, Bind{{i0}, LoopKind::grid},
                        ChainScan{1}})
                .run(cuda_target()),
            R"(
kernel, groups numbered by scratch2:
  grid.1 k1 < 1000 (16 x 64), counted by k2, masked tail:
    grid.0 i0 < 3 (3 x 1):
      reduction over k1:
        accumulator %1: sum, exchanged through scratch3
        thread.0 k1 (64 x 1):
          %0: i32 = in1[1000 i0 + k1]
          %1: i32 = prefix(%0)
          %2: i32 = %1.0
          out0[1000 i0 + k1] = %2
)");
}

TEST(Transforms, PrefetchScan) {
  EXPECT_THAT(Loops(row_scans)
                  .apply({Split{{k1}, 64}, Bind{{k1}, LoopKind::thread}, PrefetchScan{128}})
                  .run(cuda_target()),
              testing::ContainsRegex(R"(in1\[1000 i0 \+ k1\]
 +prefetch in1\[1000 i0 \+ k1 \+ 128\]
 +%1: i32 = prefix)"));
}

TEST(Transforms, PrefetchSweeps) {
  const auto with = [](std::int64_t bytes_ahead) {
    return Loops(row_scans)
        .apply({Split{{k1}, 8}, Bind{{k1}, LoopKind::lane}, PrefetchSweeps{bytes_ahead}})
        .run(cpu_target(32));
  };
  EXPECT_THAT(with(8192), testing::AllOf(testing::HasSubstr("prefetch in1[1000 i0 + k1 + 2048]"),
                                         testing::HasSubstr("prefetch out0[1000 i0 + k1 + 2048]")));
  EXPECT_THAT(with(2048), testing::HasSubstr("prefetch in1[1000 i0 + k1 + 512]"));
}

TEST(Transforms, AllReduce) {
  EXPECT_EQ(Loops(normalise)
                .apply({Split{{k1}, 64}, Bind{{k1}, LoopKind::thread}, Bind{{i0}, LoopKind::grid},
                        AllReduce{1}})
                .run(cuda_target()),
            R"(
kernel, groups numbered by scratch2:
  grid.0 k1 < 200 (4 x 64), counted by k2, masked tail:
    grid.1 i0 < 3 (3 x 1):
      reduction over k1:
        accumulator %3: sum, exchanged through scratch3
        thread.0 k1 (64 x 1):
          %0: i32 = in1[200 i0 + k1]
          %1: i32 = mul(%0, %0)
          %2: i32 = mul(%1, %0)
          %3 <- accumulate(%2)
      %4: i32 = %3.0
      reduction over k1:
        thread.0 k1 (64 x 1):
          %0: i32 = in1[200 i0 + k1]
          %1: i32 = mul(%0, %0)
          %2: i32 = mul(%1, %0)
          %5: i32 = sub(%2, %4)
          out0[200 i0 + k1] = %5
)");
}

TEST(Transforms, CacheAndPrefetch) {
  EXPECT_EQ(Loops(normalise)
                .apply({Split{{k1}, 8}, Bind{{k1}, LoopKind::lane}, Cache{2}, PrefetchRow{}})
                .run(cpu_target(32)),
            R"(
kernel:
  serial i0 < 3 (3 x 1):
    allocate private scratch2: i32[256]
    reduction over k1:
      accumulator %3: sum
      serial k1 < 200 (25 x 8):
        lane k1 (8 x 1):
          %0: i32 = in1[200 i0 + k1]
          %1: i32 = mul(%0, %0)
          %2: i32 = mul(%1, %0)
          scratch2[k1] = %2
          %3 <- accumulate(%2)
    %4: i32 = %3.0
    reduction over k1:
      serial k1 < 200 (25 x 8):
        lane k1 (8 x 1):
          prefetch in1[200 i0 + k1 + 200]
          prefetch out0[200 i0 + k1 + 200]
          %2: i32 = scratch2[k1]
          %5: i32 = sub(%2, %4)
          out0[200 i0 + k1] = %5
)");
}

TEST(Transforms, Reverse) {
  EXPECT_EQ(Loops(negate).apply({Bind{{i0}, LoopKind::grid}, Reverse{{i0}}}).run(cpu_target(32)),
            R"(
kernel:
  grid.0 i0 < 100 (100 x 1), backwards:
    %0: i32 = in1[i0]
    %1: i32 = neg(%0)
    out0[i0] = %1
)");
}

TEST(Transforms, Stream) {
  EXPECT_EQ(Loops(negate).apply({Stream{0}}).run(cpu_target(32)), R"(
kernel:
  serial i0 < 100 (100 x 1):
    %0: i32 = in1[i0]
    %1: i32 = neg(%0)
    streamed out0[i0] = %1
)");
}

TEST(Transforms, AlignStores) {
  EXPECT_EQ(
      Loops("%x: i32[3, 37] = input(0)\n%b: i32[37] = input(1)\n%y = add(%x, %b)\noutput %y")
          .apply({Stream{0}, Split{{i1}, 8}, Bind{{i1}, LoopKind::lane}, AlignStores{{i1, 8}}})
          .run(cpu_target(32)),
      R"(
kernel:
  serial i0 < 3 (3 x 1):
    serial i1 < 37 (5 x 8), aligned tail:
      lane i1 (8 x 1):
        %0: i32 = in1[37 i0 + i1]
        %1: i32 = in2[i1]
        %2: i32 = add(%0, %1)
        streamed out0[37 i0 + i1] = %2
)");
}

TEST(Transforms, StageStore) {
  EXPECT_EQ(Loops("%x: i32[70, 6] = input(0)\n%y = transpose(%x, permutation=[1, 0])\noutput %y")
                .apply({Stream{0}, Split{{i1}, 8}, Bind{{i1}, LoopKind::lane}, Split{{i1, 8}, 4},
                        Reorder{{{i1, 32}}}, Bind{{i1, 32}, LoopKind::grid},
                        StageStore{.major = 0, .minor = 1, .lanes = 8}})
                .run(cpu_target(32)),
            R"(
kernel:
  grid.0 i1 < 70 (3 x 32), counted by k2:
    allocate shared scratch2: i32[288]
    serial i0 < 6 (6 x 1):
      serial i1 (4 x 8), overlapping by 16, peeled tail:
        lane i1 (8 x 1):
          %0: i32 = in1[i0 + 6 i1]
          scratch2[48 i0 + i1 - 32 k2] = %0
    serial i0 < 6 (6 x 1):
      serial k3 < 8 (8 x 1):
        prefetch in1[48 i0 + 192 k2 + 6 k3 + 192], 2 lines
      serial i1 (2 x 16), overlapping by 16, aligned tail:
        unrolled i1 (2 x 8):
          lane i1 (8 x 1):
            %1: i32 = scratch2[48 i0 + i1 - 32 k2]
            streamed out0[70 i0 + i1] = %1
)");
}

TEST(Transforms, CombineWrites) {
  EXPECT_EQ(Loops(row_scans)
                .apply({Stream{0}, Split{{k1}, 8}, Bind{{k1}, LoopKind::lane}, CombineWrites{}})
                .run(cpu_target(32)),
            R"(
kernel:
  allocate shared scratch2: i32[4144]
  write buffer scratch2 for out0, 3 along i0
  serial i0 < 3 (3 x 1):
    rewind out0 for 1000 more
    reduction over k1:
      accumulator %1: sum
      serial k1 < 1000 (125 x 8):
        lane k1 (8 x 1):
          %0: i32 = in1[1000 i0 + k1]
          %1: i32 = prefix(%0)
          %2: i32 = %1.0
          streamed out0[1000 i0 + k1] = %2
        drain out0 before 1000 i0 + k1 - 64, 1 line at a time
)");
}

TEST(Transforms, CombineWritesDrainsAtThePaceOfAnInnerLoop) {
  EXPECT_EQ(Loops("%x: i32[70, 37] = input(0)\n%y = scan.sum(%x, axis=1)\noutput %y")
                .apply({Stream{0}, Split{{i0}, 2}, Bind{{i0}, LoopKind::unrolled}, CombineWrites{}})
                .run(cpu_target(32)),
            R"(
kernel:
  allocate shared scratch2: i32[2096]
  write buffer scratch2 for out0, 70 along i0
  serial i0 < 70 (35 x 2):
    rewind out0 for 74 more
    unrolled i0 (2 x 1):
      reduction over k1:
        accumulator %1: sum
        serial k1 < 37 (37 x 1):
          %0: i32 = in1[37 i0 + k1]
          %1: i32 = prefix(%0)
          %2: i32 = %1.0
          streamed out0[37 i0 + k1] = %2
          drain out0 before 37 i0 + 2 k1 - 74, 1 line at a time
)");
}

TEST(Transforms, CombineWritesBuffersEachSegmentBetweenGaps) {
  const std::string text =
      Loops("%x: i32[70, 100] = input(0)\n%y = scan.sum(%x, axis=0)\noutput %y")
          .apply({Stream{0}, Split{{i0}, 8}, Bind{{i0}, LoopKind::lane}, Split{{i0, 8}, 5},
                  Bind{{i0, 40}, LoopKind::grid}, SplitReduction{1, 1}, HoistReduction{1},
                  CombineWrites{}})
          .run(cpu_target(32));
  EXPECT_THAT(text,
              testing::ContainsRegex(
                  "serial k1 [^\n]*\n[^\n]*\n *write buffer .* 40 along i0, fetching ends 400 on"));
  EXPECT_THAT(text, testing::HasSubstr("drain out0 before i0 + 100 k1 - 64"));
}

TEST(Transforms, PrefetchLeads) {
  EXPECT_EQ(Loops(R"(%x: i32[100] = input(0)
    %a: i32[90] = slice(%x, starts=[10], steps=[1])
    %b: i32[90] = slice(%x, starts=[0], steps=[1])
    %y = sub(%a, %b)
    output %y)")
                .apply({PrefetchLeads{.bytes_ahead = 64}})
                .run(cpu_target(32)),
            R"(
kernel:
  serial i0 < 90 (90 x 1):
    prefetch in1[i0 + 26]
    %0: i32 = in1[i0 + 10]
    %1: i32 = in1[i0]
    %2: i32 = sub(%0, %1)
    out0[i0] = %2
)");
}

TEST(Transforms, OneThatDoesNotApplyIsAnInternalError) {
  const auto refuses = [](std::string_view text, const std::vector<Transform>& transforms) {
    EXPECT_THROW(Loops(text).apply(transforms), InternalError);
  };
  refuses(negate, {Split{{i0, 2}, 4}});
  refuses(negate, {Bind{{i0}, LoopKind::grid}, Split{{i0}, 4}});
  refuses(negate, {Split{{i0}, 4}, Reorder{{{i0, 1}}}});
  refuses(normalise, {SplitReduction{1, 2}});
  refuses(row_scans, {Permute{1, {10, 100}, {1, 0}}});
  refuses(row_sums, {Cache{0}});
  refuses(negate, {Reverse{{i0}}});
  refuses(negate, {Split{{i0}, 8}, Bind{{i0}, LoopKind::lane}, HandleTail{{i0, 8}, Tail::shift},
                   CombineWrites{}});
}

}  // namespace
}  // namespace kiln::test
