// What a plan means: loops, swaps, scratch, checks and interrupts, on the CPU
// and on the emulator.

#include "Support/Harness.h"

#include <utility>

using namespace halocline;
using namespace halocline::test;
using Op = Expr::Op;

class Plans : public ::testing::TestWithParam<Target> {};
INSTANTIATE_TEST_SUITE_P(, Plans, ::testing::Values(Target::Cpu, Target::Cuda),
                         [](const auto &info) {
                           return info.param == Target::Cpu ? "Cpu" : "Cuda";
                         });

TEST_P(Plans, OneCallServesManySizesAndCounts) {
  Bound call(leapfrog(GetParam()));
  for (Shape shape : {Shape{5, 3, 2}, {1, 1, 1}, {40, 7, 3}}) {
    Grid a(GetParam(), shape, 1), b(GetParam(), shape, 2);
    Values x = a.values(), y = b.values();
    for (int64_t steps : {0, 1, 2, 3, -4, 101, 101}) {
      ASSERT_TRUE(succeeds(call.run(a, b, steps)));
      stepLeapfrog(x, y, steps);
      EXPECT_EQ(a.values(), x);
      EXPECT_EQ(b.values(), y);
      EXPECT_EQ(call.result(3), 2 * x[0]);
    }
  }
}

TEST_P(Plans, EmptyArraysRunNothing) {
  hc_array empty = describe(nullptr, {4, 0, 3});
  empty.device = GetParam() == Target::Cpu ? HC_CPU : HC_CUDA;
  Bound call(leapfrog(GetParam()));
  ASSERT_TRUE(succeeds(call.run(empty, empty, 3)));
  EXPECT_EQ(call.result(3), 0U);
}

TEST_P(Plans, AnEmptyArrayHasStorageForIgnoredReads) {
  Sample sample(GetParam());
  int32_t out = sample.field("out"), in = sample.field("in");
  sample.add(sample.blend(out, in, sample.interior(out), sample.constant(-1)));
  Grid grid(GetParam(), {1, 5, 2});
  hc_array empty = grid.array;
  empty.data = nullptr;
  empty.extents[0] = 0;
  Values expected = grid.values();
  for (uint64_t &value : expected)
    value *= 3;
  Bound call(sample);
  ASSERT_TRUE(succeeds(call.run(grid, empty)));
  EXPECT_EQ(grid.values(), expected);
}

TEST_P(Plans, SwapsOfStridedViewsLeaveTheGapsAlone) {
  Grid whole(GetParam(), {8, 5, 3});
  // Columns 0 and 4 and columns 1 and 5, with y reversed.
  hc_array a = whole.array;
  a.data = static_cast<char *>(a.data) + 4 * a.strides[1];
  a.extents[0] = 2;
  a.strides[0] = 32;
  a.strides[1] = -a.strides[1];
  hc_array b = a;
  b.data = static_cast<char *>(b.data) + 8;
  Values expected = whole.values();
  for (size_t i = 0; i < expected.size(); i += 4)
    expected[i + 1] =
        3 * std::exchange(expected[i], expected[i + 1]) + 2 * expected[i + 1];
  Bound call(leapfrog(GetParam()));
  ASSERT_TRUE(succeeds(call.run(a, b, 1)));
  EXPECT_EQ(whole.values(), expected);
}

TEST_P(Plans, ThreeFieldsRotateInNestedLoops) {
  Sample sample(GetParam());
  int32_t a = sample.field("a"), b = sample.field("b"), c = sample.field("c");
  Loop inner{sample.constant(70),
             {sample.blend(a, b, sample.interior(a), sample.constant(1)),
              {Swap{a, b}},
              {Swap{b, c}}}};
  sample.add({Loop{sample.constant(5), {{inner}}}});
  Shape shape = {3, 2, 1};
  Grid p(GetParam(), shape, 1), q(GetParam(), shape, 2),
      r(GetParam(), shape, 3);
  Values x = p.values(), y = q.values(), z = r.values();
  for (int pass = 0; pass < 350; ++pass) {
    stepLeapfrog(x, y, 1);
    y.swap(z);
  }
  Bound call(sample);
  ASSERT_TRUE(succeeds(call.run(p, q, r)));
  EXPECT_EQ(p.values(), x);
  EXPECT_EQ(q.values(), y);
  EXPECT_EQ(r.values(), z);
}

TEST_P(Plans, ScratchHoldsItsRangesAndIsCleared) {
  Sample sample(GetParam());
  int32_t a = sample.field("a", 1);
  Bounds padded = sample.interior(a, 1);
  BufferId held = sample.scratch({padded.begin(), padded.end()});
  sample.add({Clear{held}});
  sample.add(sample.blend(held, a, padded, sample.constant(0)));
  sample.add(sample.blend(a, held, sample.interior(a), sample.constant(1),
                          {-1, 1, -1}));
  Bound call(sample);
  for (int64_t nx : {3, 512, 70}) {
    Grid grid(GetParam(), {nx, 3, 3});
    Values expected = grid.values();
    for (int64_t i = 1; i < nx - 1; ++i)
      expected[4 * nx + i] =
          4 * expected[4 * nx + i] + expected[2 * nx + i - 1];
    ASSERT_TRUE(succeeds(call.run(grid)));
    EXPECT_EQ(grid.values(), expected);
  }
}

/// Pass n blends the point x = n with the weight n, and checks that it exists.
static Sample walkAlongX(Target target) {
  Sample sample(target);
  int32_t a = sample.field("a"), b = sample.field("b");
  ExprId count = sample.expr(Op::Argument, sample.number("count"));
  ExprId n = sample.expr(Op::Counter), extent = sample.expr(Op::Extent, a, 0);
  Bounds box = sample.onePoint();
  box[0] = {n, sample.expr(Op::Add, n, sample.constant(1))};
  Require inside{sample.expr(Op::Less, n, extent),
                 {"model.py:9:5: index ", " of ", "!"},
                 {n, extent}};
  sample.add({Loop{count, {{inside}, sample.blend(a, b, box, n)}}});
  return sample;
}

TEST_P(Plans, TheCheckOfALatePassComesBeforeTheFirstStore) {
  Grid a(GetParam(), {200, 1, 1}, 1), b(GetParam(), {200, 1, 1}, 2);
  Values x = a.values(), y = b.values();
  Bound call(walkAlongX(GetParam()));
  for (int64_t count : {int64_t{201}, INT64_MAX})
    EXPECT_TRUE(
        refused(call.run(a, b, count), "model.py:9:5: index 200 of 200!"));
  EXPECT_EQ(a.values(), x);

  ASSERT_TRUE(succeeds(call.run(a, b, 200)));
  for (size_t n = 0; n < x.size(); ++n)
    x[n] = 3 * x[n] + (n + 1) * y[n];
  EXPECT_EQ(a.values(), x);
}

TEST_P(Plans, AnInterruptEndsAWholePassWithTheArraysInPlace) {
  Sample sample(GetParam());
  int32_t a = sample.field("a"), b = sample.field("b");
  // Each pass triples `a`, by way of the other's storage.
  ExprId minusOne = sample.constant(-1);
  sample.add({Swap{a, b}});
  Loop inner{sample.constant(2),
             {sample.blend(a, b, sample.interior(a), minusOne)}};
  sample.add({Loop{sample.constant(INT64_MAX), {{inner}}}});
  Grid p(GetParam(), {1, 1, 1}, 1), q(GetParam(), {1, 1, 1}, 2);
  uint64_t x = p.values()[0], y = q.values()[0];
  Bound call(sample);
  int asked = 0;
  hc_call_set_interrupt(
      call,
      [](void *count) -> int32_t { return ++*static_cast<int *>(count) == 2; },
      &asked);
  EXPECT_TRUE(fails(call.run(p, q), HC_ERROR_INTERRUPTED, "interrupted"));
  EXPECT_EQ(asked, 2);
  EXPECT_EQ(q.values()[0], x);
  uint64_t reached = p.values()[0];
  int passes = 0;
  for (; y != reached && passes < 100'000'000; ++passes)
    y *= 9;
  EXPECT_EQ(y, reached);
  EXPECT_GT(passes, 0);
}

TEST_P(Plans, AnInterruptCallbackSettlesTheArraysInPlace) {
  Sample sample(GetParam());
  int32_t a = sample.field("a"), b = sample.field("b");
  sample.add({Swap{a, b}});
  sample.add({Loop{sample.constant(INT64_MAX), {{Swap{a, b}}, {Swap{a, b}}}}});
  Grid p(GetParam(), {1, 1, 1}, 1), q(GetParam(), {1, 1, 1}, 2);
  uint64_t x = p.values()[0], y = q.values()[0];
  Bound call(sample);
  std::vector<uint64_t> seen;
  auto look = [&] {
    EXPECT_EQ(hc_call_settle(call), HC_OK);
    seen.insert(seen.end(), {p.values()[0], q.values()[0]});
    return seen.size() == 4;
  };
  hc_call_set_interrupt(
      call,
      [](void *given) -> int32_t {
        return (*static_cast<decltype(look) *>(given))();
      },
      &look);
  EXPECT_TRUE(fails(call.run(p, q), HC_ERROR_INTERRUPTED, "interrupted"));
  EXPECT_EQ(seen, std::vector<uint64_t>({y, x, y, x}));
  EXPECT_EQ(p.values()[0], y);
  EXPECT_TRUE(fails(hc_call_settle(call), HC_ERROR_ARGUMENT, "callback alone"));
}

/// The message of a plan that prints `op(a, b)`.
static std::string evaluate(Op op, int64_t a, int64_t b) {
  Sample sample;
  ExprId value = sample.expr(op, sample.constant(a), sample.constant(b),
                             sample.constant(77));
  sample.add({Require{sample.constant(0), {"", ""}, {value}}});
  EXPECT_EQ(hc_call_run(Bound(sample)), HC_ERROR_ARGUMENT);
  return hc_last_error();
}

TEST(Expressions, HaveTheirValues) {
  EXPECT_EQ(evaluate(Op::Sub, 3, 5), "-2");
  EXPECT_EQ(evaluate(Op::Mul, -3, 5), "-15");
  EXPECT_EQ(evaluate(Op::FloorDiv, -7, 2), "-4");
  EXPECT_EQ(evaluate(Op::FloorDiv, 7, -2), "-4");
  EXPECT_EQ(evaluate(Op::FloorDiv, -7, -2), "3");
  EXPECT_EQ(evaluate(Op::Max, -7, 2), "2");
  EXPECT_EQ(evaluate(Op::Less, 2, 2), "0");
  EXPECT_EQ(evaluate(Op::LessEqual, 2, 2), "1");
  EXPECT_EQ(evaluate(Op::Equal, 2, 2), "1");
  EXPECT_EQ(evaluate(Op::And, 1, 0), "0");
  EXPECT_EQ(evaluate(Op::Or, 1, 0), "1");
  EXPECT_EQ(evaluate(Op::Select, 1, 5), "5");
  EXPECT_EQ(evaluate(Op::Select, 0, 5), "77");
}

TEST(Expressions, NeverOverflow) {
  for (const std::string &message :
       {evaluate(Op::Add, INT64_MAX, 1), evaluate(Op::Sub, INT64_MIN, 1),
        evaluate(Op::Mul, INT64_MAX, 2), evaluate(Op::FloorDiv, INT64_MIN, -1),
        evaluate(Op::FloorDiv, 1, 0)})
    EXPECT_PRED_FORMAT2(::testing::IsSubstring, "overflows", message);
}

TEST(Expressions, ChecksFollowNestedCountersAndSkipLoopsThatDoNotRun) {
  Sample sample;
  ExprId count = sample.expr(Op::Argument, sample.number("count"));
  ExprId i = sample.expr(Op::Counter, 0), j = sample.expr(Op::Counter, 1);
  Require small{
      sample.expr(Op::Less, sample.expr(Op::Mul, i, j), sample.constant(1000)),
      {"i = ", ", j = ", ""},
      {i, j}};
  sample.add({Loop{count, {{Loop{i, {{small}}}}}}});
  sample.add(
      {Loop{sample.constant(0), {{Require{sample.constant(0), {"no"}, {}}}}}});
  Bound call(sample);
  EXPECT_TRUE(succeeds(call.run(33)));
  EXPECT_TRUE(refused(call.run(int64_t{1} << 60), "i = 33, j = 31"));
}

TEST_P(Plans, ScratchBeyondAnyMemoryIsAnError) {
  Sample sample(GetParam());
  ExprId size = sample.expr(Op::Argument, sample.number("size"));
  ExprRange range = {sample.constant(0), size};
  sample.add({Clear{sample.scratch({range, range, range})}});
  Bound call(sample);
  EXPECT_TRUE(fails(call.run(1 << 17), HC_ERROR_MEMORY, "cannot allocate"));
  EXPECT_TRUE(fails(call.run(INT64_MAX), HC_ERROR_MEMORY, "2^56"));
  EXPECT_TRUE(succeeds(call.run(4)));
}
