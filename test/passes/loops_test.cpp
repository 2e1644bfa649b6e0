// The loop IR's verifier, on trees with a planted fault; and lowering, on a tree that no generator
// makes.

#include <gmock/gmock.h>

#include "passes/loops_fixture.hpp"
#include "passes/transforms/find.hpp"

namespace kiln::test {
namespace {

using namespace detail::passes;
using namespace detail::passes::transform;
using ir::cpu_target;
using ir::cuda_target;

void expect_fault(const Loops& loops, const char* problem,
                  const ir::Target& target = cuda_target()) {
  EXPECT_THAT([&] { verify(loops.tree, target); },
              testing::ThrowsMessage<InternalError>(testing::HasSubstr(problem)));
}

Block& innermost(Loops& loops) { return inside_loops(loops.tree.kernels.front()); }

TEST(LoopVerifier, FindsLoopsThatDoNotFitTogether) {
  expect_fault(Loops(negate).apply({Split{{i0}, 4}, Bind{{i0}, LoopKind::grid}}), "not outermost");
  expect_fault(Loops(negate).apply({Split{{i0}, 4}, Bind{{i0, 4}, LoopKind::unrolled}}),
               "a tile holds another loop");
  expect_fault(Loops(negate).apply(
                   {Split{{i0}, 8}, Bind{{i0}, LoopKind::lane}, HandleTail{{i0, 8}, Tail::none}}),
               "a tail that nothing handles");
  expect_fault(Loops(negate).apply({Split{{i0}, 4}, Bind{{i0}, LoopKind::thread}, Split{{i0, 4}, 4},
                                    Bind{{i0, 4}, LoopKind::thread}}),
               "share a dimension");
  Loops short_tile(negate);
  short_tile.apply({Split{{i0}, 4}, Bind{{i0}, LoopKind::unrolled}});
  short_tile.tree.kernels[0][0].as<For>()->body[0].as<For>()->count = 2;
  expect_fault(short_tile, "does not cover");
}

TEST(LoopVerifier, FindsWhatTheTargetLacks) {
  const std::vector<Transform> in_threads{Split{{k1}, 32}, Bind{{k1}, LoopKind::thread}};
  expect_fault(Loops(row_sums).apply(in_threads), "too many threads", cpu_target(32));
  expect_fault(Loops(negate).apply({Split{{i0}, 6}, Bind{{i0}, LoopKind::lane}}), "power of two",
               cpu_target(32));
  expect_fault(Loops(row_sums).apply(in_threads).apply({AllReduce{1}}), "may not have started",
               ir::opencl_target());
}

TEST(LoopVerifier, FindsWriteBuffersThatAreMisused) {
  const auto buffered = [] {
    return Loops("%x: i32[5000] = input(0)\n%y = neg(%x)\noutput %y")
        .apply({Split{{i0}, 8}, Bind{{i0}, LoopKind::lane}, CombineWrites{}});
  };
  expect_fault(buffered(), "cannot be streamed");

  Loops unopened = buffered();
  std::erase_if(unopened.tree.kernels[0], [](const Statement& it) { return it.as<WriteBuffer>(); });
  expect_fault(unopened, "has no write buffer", cpu_target(32));

  Loops overfull = buffered();
  for_each<Rewind>(overfull.tree.kernels[0], [](Rewind& it) { it.length = 1 << 20; });
  expect_fault(overfull, "cannot hold two trips", cpu_target(32));
}

TEST(LoopVerifier, FindsWrongValues) {
  Loops late(negate);
  std::swap(innermost(late)[0], innermost(late)[1]);
  expect_fault(late, "used before it is known");

  Loops unwritten(negate);
  innermost(unwritten).pop_back();
  expect_fault(unwritten, "not made exactly once");

  Loops outside(negate);
  outside.tree.kernels[0] = Block(innermost(outside));
  expect_fault(outside, "outside the loops");

  Loops apart(row_sums);
  apart.apply({SplitReduction{1, 2}});
  row_reductions(apart.tree.kernels[0])[0]->accumulators[0].partial.clear();
  expect_fault(apart, "never meet");

  expect_fault(Loops(row_sums).apply(
                   {Split{{k1}, 8}, Bind{{k1}, LoopKind::lane}, HandleTail{{k1, 8}, Tail::shift}}),
               "accumulated twice");
}

TEST(LoopVerifier, KeepsAFixedOrder) {
  expect_fault(
      Loops("%x: f32[3, 100] = input(0)\n%y = reduce.sum(%x, axes=[1], in_order=true)\noutput %y")
          .apply({Split{{k1}, 32}, Bind{{k1}, LoopKind::thread}}),
      "order is fixed");
  expect_fault(Loops(R"(%x: i32[10] = input(0)
    %at: u8[100] = input(1)
    %values: i32[100] = input(2)
    %y = scatter.assign(%x, %values, %at, checked=false)
    output %y)")
                   .apply({Bind{{i0}, LoopKind::grid}}),
               "keep their order");
}

// Each group squares its tile of x, and a halo of one, into shared memory, and reads it twice.
TEST(Lowering, AProducerIsStagedInSharedMemory) {
  Loops loops(R"(%x: i32[257] = input(0)
    %square = mul(%x, %x)
    %left: i32[256] = slice(%square, starts=[0], steps=[1])
    %right: i32[256] = slice(%square, starts=[1], steps=[1])
    %y = sub(%right, %left)
    output %y)");
  loops.apply({Split{{i0}, 64}, Bind{{i0}, LoopKind::thread}, Bind{{i0, 64}, LoopKind::grid}});

  Nest& nest = loops.tree.edit();
  ir::IndexPool& pool = nest.indices;
  For& tiles = *loops.tree.kernels[0][0].as<For>();
  tiles.counter = pool.add_variable(4);
  const ir::Index origin = pool.linear(pool.variable(tiles.counter), 64);
  const ir::Var halo = pool.add_variable(65);
  const BufferId x = nest[0].buffer;
  const BufferId stage =
      nest.add_buffer({.role = Buffer::Role::scratch, .dtype = DType::i32, .count = 65});
  const auto load = [&](BufferId buffer, ir::Index index) {
    return nest.add(
        {.kind = Term::Kind::load, .dtype = DType::i32, .index = index, .buffer = buffer});
  };
  const TermId element = load(x, pool.add(origin, pool.variable(halo)));
  const TermId square = nest.add({.kind = Term::Kind::compute,
                                  .dtype = DType::i32,
                                  .operands = {element, element},
                                  .op = detail::ScalarOp::mul});
  nest.stores.push_back({.buffer = stage, .address = pool.variable(halo), .value = square});

  const TermId difference = nest.stores[0].value;
  const ir::Index in_tile = pool.add(pool.variable(0), pool.linear(origin, -1));
  innermost(loops) = {Reload{nest[difference].operands[0], load(stage, pool.linear(in_tile, 1, 1))},
                      Reload{nest[difference].operands[1], load(stage, in_tile)}, Let{{difference}},
                      Write{{0}}};
  Block producer{Let{{element, square}}, Write{{1}}};
  enclose(producer, {.axis = halo, .kind = LoopKind::thread, .count = 64});
  enclose(producer, {.axis = halo, .step = 64});
  tiles.body.insert(tiles.body.begin(),
                    {Allocate{stage, detail::kernel::Space::shared}, producer[0], Barrier{}});

  EXPECT_THAT(loops.run(cuda_target()), testing::HasSubstr("allocate shared scratch2: i32[65]"));
}

}  // namespace
}  // namespace kiln::test
