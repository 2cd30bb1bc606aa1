// Which states are saved, and how memory is shared among tapes.

#include "Runtime/Budget.h"

#include <gtest/gtest.h>

using namespace halocline;

/// Reverses a loop that leaves after `begun` of its `count` passes, and returns
/// how many passes were run. It checks that each state is there when wanted.
static int64_t reverse(Room room, int64_t count, int64_t begun) {
  Schedule schedule;
  schedule.reset(room);
  int64_t run = 0, states = 0, extracts = 0;
  auto sweep = [&](int64_t first, int64_t end, int64_t stop) {
    schedule.aim(first, end);
    for (int64_t pass = first; pass < stop; ++pass, ++run) {
      Saving what = schedule.arrive(pass);
      states += what == Saving::State;
      extracts += what == Saving::Extract;
      ASSERT_LE(states, room.states);
      ASSERT_LE(extracts, room.extracts);
      ASSERT_LE(states * room.extracts + extracts * room.states,
                room.states * room.extracts);
    }
  };
  sweep(0, count, begun);
  for (int64_t pass = begun - 1; pass >= 0; --pass) {
    if (schedule.isEmpty())
      return ADD_FAILURE() << "nothing leads to pass " << pass, -1;
    auto [first, what] = schedule.pop();
    --(what == Saving::State ? states : extracts);
    EXPECT_TRUE(what == Saving::State ? first <= pass : first == pass);
    sweep(first, pass, pass);
  }
  EXPECT_TRUE(schedule.isEmpty());
  return run;
}

static int64_t reverse(Room room, int64_t count) {
  return reverse(room, count, count);
}

TEST(Schedule, RunsTheFewestPassesThatAnyCan) {
  constexpr int64_t kMost = 150;
  // By the count, with one state fewer.
  std::vector<int64_t> fewer(kMost + 1, INT32_MAX);
  fewer[0] = 0;
  for (int64_t states = 1; states <= 12; ++states) {
    std::vector<int64_t> best(kMost + 1, INT32_MAX);
    best[0] = 0;
    for (int64_t count = 1; count <= kMost; ++count) {
      for (int64_t ahead = 1; ahead <= count; ++ahead)
        best[count] = std::min(best[count],
                               ahead + fewer[count - ahead] + best[ahead - 1]);
      Room room = {states, states};
      ASSERT_EQ(reverse(room, count), best[count]) << states << ", " << count;
      ASSERT_EQ(room.estimatePasses(count), best[count]);
    }
    fewer = best;
  }
}

TEST(Schedule, ThirtyStatesReverseTenThousandPasses) {
  EXPECT_EQ(reverse({30, 30}, 10'000), 34'020);
}

TEST(Schedule, SmallerExtractsNeverCostPasses) {
  for (int64_t states = 1; states <= 9; ++states)
    for (int64_t extracts = states + 1; extracts <= 4 * states; ++extracts)
      for (int64_t count : {1, 2, 5, 17, 40, 100, 333})
        EXPECT_LE(reverse({states, extracts}, count),
                  reverse({states, states}, count))
            << states << ", " << extracts << ", " << count;
  EXPECT_EQ(reverse({30, 60}, 60), 60);
  EXPECT_EQ(reverse({30, 60}, 100), 141);
  EXPECT_EQ(reverse({0, 100}, 100), 100);
}

TEST(Schedule, LargerExtractsCostNoMoreThanStatesOfTheirSize) {
  for (int64_t states = 2; states <= 16; ++states)
    for (int64_t extracts = 1; extracts < states; ++extracts)
      for (int64_t count : {1, 2, 5, 17, 40, 100, 333})
        EXPECT_LE(reverse({states, extracts}, count),
                  reverse({extracts, extracts}, count))
            << states << ", " << extracts << ", " << count;
  EXPECT_LE(reverse({30, 0}, 10'000), 34'020 + 10'000);
}

TEST(Schedule, ABreakCostsAtMostOneMoreSweep) {
  for (Room room : {Room{1, 1}, {3, 3}, {5, 12}, {30, 30}})
    for (int64_t count : {int64_t{200}, int64_t{100'000}, INT64_MAX})
      for (int64_t begun : {0, 1, 2, 31, 199})
        EXPECT_LE(reverse(room, count, begun),
                  begun + reverse({room.states, room.states}, begun));
}

static int64_t bytesIn(const std::vector<Demand> &demands,
                       const std::vector<Room> &rooms) {
  int64_t bytes = 0;
  for (size_t tape = 0; tape < demands.size(); ++tape)
    for (const Demand::Group &group : demands[tape].groups)
      bytes += group.bytes * group.countIn(rooms[tape]);
  return bytes;
}

TEST(Budget, TheLeastIsOneStateOrEveryExtract) {
  EXPECT_EQ(leastBytes({{{{100, 3, 1}, {10, 2, 0}}, 50}}), 320);
  EXPECT_EQ(leastBytes({{{{100, 3, 1}, {10, 2, 0}}, 2}}), 200);
  EXPECT_EQ(leastBytes({{{{100, 3, 7}, {10, 0, 4}}, 50}}), 300);
  EXPECT_EQ(leastBytes({{{{100, 3, 1}}, 0}}), 0);
  EXPECT_EQ(leastBytes({{{{100, 3, 1}}, INT64_MAX}, {{{7, 1, 1}}, 9}}), 307);
}

TEST(Budget, IsNeverOverspent) {
  std::vector<Demand> demands = {{{{1000, 7, 3}, {30, 2, 2}}, 500},
                                 {{{30, 3, 1}}, 36},
                                 {{{200, 2, 5}, {70, 0, 1}}, 90},
                                 {{{500, 1, 1}, {900, 2, 0}}, 2}};
  for (int64_t bytes = leastBytes(demands); bytes < 3'000'000;
       bytes += bytes / 9) {
    std::vector<Room> rooms = shareOut(demands, bytes);
    EXPECT_LE(bytesIn(demands, rooms), bytes);
    for (size_t tape = 0; tape < demands.size(); ++tape)
      reverse(rooms[tape], demands[tape].passes);
  }
}

TEST(Budget, ASmallInnerLoopSavesEveryPassAndLeavesTheRest) {
  std::vector<Room> rooms =
      shareOut({{{{1000, 2, 1}}, 500}, {{{10, 3, 1}}, 36}}, 60'360);
  EXPECT_EQ(rooms[1].extracts, 36);
  EXPECT_EQ(rooms[0].states, 30);
  EXPECT_EQ(rooms[0].extracts, 60);
}
