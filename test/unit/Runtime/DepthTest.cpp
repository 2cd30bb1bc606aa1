// How many passes of a loop on ranks share one exchange.

#include "Runtime/Frame.h"

#include <gtest/gtest.h>

#include <utility>

using namespace halocline;

/// For the barotropic substeps of an ocean, on square shares.
static int64_t depthOf(int64_t passes, int64_t width, bool hasGpu,
                       int64_t forced = kNone) {
  Module module;
  Entry entry;
  for (int64_t value : std::array<int64_t, 5>{passes, 160, 320, 24, 48})
    entry.exprs.push_back({Expr::Op::Constant, 0, 0, 0, value});
  entry.trades.push_back({0, 1, 2, 3, 4, 2, {8, 8}, {2, 2}});
  Plan plan(module, entry);
  Frame frame(plan);
  frame.cluster = {{width, width}, hasGpu, forced};
  EXPECT_TRUE(frame.evaluate(plan.body, {}));
  return chooseDepth(entry.trades.front(), frame);
}

TEST(Depth, FallsAsSharesGrowUntilTheLoopStaysAsWritten) {
  for (bool hasGpu : {false, true}) {
    int64_t last = depthOf(36, 8, hasGpu);
    EXPECT_GT(last, 1);
    for (int64_t width = 16; width <= 8192; width *= 2) {
      int64_t depth = depthOf(36, width, hasGpu);
      EXPECT_LE(depth, std::exchange(last, depth)) << width;
    }
    EXPECT_EQ(last, 0);
  }
}

TEST(Depth, IsGreaterOnAGpu) {
  EXPECT_GT(depthOf(36, 256, true), depthOf(36, 256, false));
}

TEST(Depth, NeverPassesTheCount) {
  for (int64_t forced : {int64_t{kNone}, int64_t{9}}) {
    EXPECT_EQ(depthOf(3, 8, true, forced), 3);
    EXPECT_EQ(depthOf(0, 8, true, forced), 0);
    EXPECT_EQ(depthOf(-5, 8, true, forced), 0);
    EXPECT_GT(depthOf(INT64_MAX, 8, true, forced), 0);
  }
}
