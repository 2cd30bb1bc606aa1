// What would end an ordinary LLVM program comes back as an error.

#include "Compiler/Isolation.h"

#include <gtest/gtest.h>

#include <cfenv>

using namespace halocline;

static std::string outcome(llvm::function_ref<llvm::Error()> work) {
  return llvm::toString(runIsolated(16 << 20, work));
}

TEST(Isolation, ReturnsAFatalErrorAndWorksAfterIt) {
  EXPECT_EQ(outcome([]() -> llvm::Error { llvm::report_fatal_error("boom"); }),
            "internal compiler error: boom");
  EXPECT_EQ(outcome([] { return llvm::Error::success(); }), "");
}

TEST(Isolation, ReturnsAFailedAllocation) {
  EXPECT_EQ(
      outcome([]() -> llvm::Error { llvm::report_bad_alloc_error("none"); }),
      "the compiler ran out of memory");
}

TEST(Isolation, ReadsMoreThanAPipeHolds) {
  std::string written(3 << 20, 'x'), received;
  auto write = [&](int pipe) {
    llvm::raw_fd_ostream(pipe, /*shouldClose=*/false) << written;
    return llvm::Error::success();
  };
  EXPECT_EQ(outcome([&] { return readFromPipe(write).moveInto(received); }),
            "");
  EXPECT_TRUE(received == written);
}

TEST(Isolation, ReturnsAFatalErrorOfAPipesWriter) {
  auto fail = [](int) -> llvm::Error { llvm::report_fatal_error("boom"); };
  EXPECT_EQ(outcome([&] { return readFromPipe(fail).takeError(); }),
            "internal compiler error: boom");
}

TEST(Isolation, RoundsToNearestWhateverTheHostDoes) {
  int mode = FE_UPWARD;
  std::fesetround(FE_UPWARD);
  outcome([&] {
    mode = std::fegetround();
    return llvm::Error::success();
  });
  EXPECT_EQ(mode, FE_TONEAREST);
  EXPECT_EQ(std::fegetround(), FE_UPWARD);
  std::fesetround(FE_TONEAREST);
}

TEST(Isolation, RunsEachPartOnce) {
  std::vector<int> runs(100);
  auto count = [&](size_t part) {
    ++runs[part];
    return llvm::Error::success();
  };
  EXPECT_EQ(outcome([&] { return forEachIsolated(runs.size(), count); }), "");
  EXPECT_EQ(runs, std::vector<int>(100, 1));
}

TEST(Isolation, ReturnsAFatalErrorOfAnyPart) {
  for (size_t bad = 0; bad < 8; ++bad) {
    auto failOnce = [&](size_t part) {
      if (part == bad)
        llvm::report_fatal_error("boom");
      return llvm::Error::success();
    };
    EXPECT_EQ(outcome([&] { return forEachIsolated(8, failOnce); }),
              "internal compiler error: boom");
  }
}
