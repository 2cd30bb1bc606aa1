// The cheapest closed set, against a search through all sets.

#include "Transforms/Analysis/Closure.h"

#include <gtest/gtest.h>

#include <random>

using halocline::stencil::Closure;

TEST(Closure, FindsTheSmallestOfTheCheapestSets) {
  constexpr unsigned kChoices = 9;
  for (unsigned seed = 0; seed < 300; ++seed) {
    std::mt19937 random(seed);
    Closure closure;
    std::vector<int64_t> costs;
    std::vector<Closure::Choice> choices;
    for (unsigned i = 0; i < kChoices; ++i) {
      costs.push_back(static_cast<int64_t>(random() % 13) - 6);
      choices.push_back(closure.add(costs.back()));
    }
    std::vector<unsigned> implied(kChoices);
    for (unsigned count = seed % 20; count-- > 0;) {
      unsigned cause = random() % kChoices, effect = random() % kChoices;
      implied[cause] |= 1U << effect;
      closure.imply(choices[cause], choices[effect]);
    }
    unsigned required = seed % 2;
    if (required)
      closure.require(choices[0]);

    // A subset has the lower number, so the first of the cheapest is it.
    std::pair<int64_t, unsigned> best = {INT64_MAX, 0};
    for (unsigned set = 0; set < 1U << kChoices; ++set) {
      int64_t cost = 0;
      unsigned needed = required;
      for (unsigned i = 0; i < kChoices; ++i) {
        cost += set >> i & 1 ? costs[i] : 0;
        needed |= set >> i & 1 ? implied[i] : 0;
      }
      if ((needed & ~set) == 0)
        best = std::min(best, {cost, set});
    }
    ASSERT_EQ(closure.solve(), best.first) << seed;
    for (unsigned i = 0; i < kChoices; ++i)
      ASSERT_EQ(closure.isChosen(choices[i]), best.second >> i & 1) << seed;
  }
}
