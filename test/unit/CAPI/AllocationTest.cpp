// Steady calls allocate nothing, and a failed allocation loses nothing.

#include "Support/Harness.h"
#include "emulator.h"

#include <atomic>
#include <filesystem>
#include <malloc.h>

using namespace halocline;
using namespace halocline::test;

static std::atomic<int64_t> allocations{0}, live{0}, failAt{-1};

__attribute__((visibility("default"))) void *operator new(size_t size) {
  if (allocations++ == failAt)
    throw std::bad_alloc();
  ++live;
  return std::malloc(size);
}

__attribute__((visibility("default"))) void
operator delete(void *block) noexcept {
  live -= block != nullptr;
  std::free(block);
}

static int64_t openFiles() {
  return std::distance(std::filesystem::directory_iterator("/proc/self/fd"),
                       {});
}

static size_t heapInUse() {
#if __GLIBC_PREREQ(2, 33)
  return mallinfo2().uordblks;
#else
  return unsigned(mallinfo().uordblks);
#endif
}

TEST(Allocation, AMillionCallsAllocateNothing) {
  Bound call(leapfrog(Target::Cpu));
  Grid a(Target::Cpu, {2, 1, 1}), b(Target::Cpu, {2, 1, 1});
  ASSERT_TRUE(succeeds(call.run(a, b, 1)));
  int64_t files = openFiles(), before = allocations;
  size_t heap = heapInUse();
  hc_status status = HC_OK;
  for (int i = 0; i < 500'000; ++i)
    status |= call.run(a, b, i % 3) | call.run(b, a, 1);
  EXPECT_EQ(allocations, before);
  EXPECT_EQ(heapInUse(), heap);
  EXPECT_EQ(status, HC_OK);
  EXPECT_EQ(openFiles(), files);
}

TEST(Allocation, ThreadsAndTilesAllocateNothing) {
  for (const char *tile : {"0", "4"}) {
    setenv("HALOCLINE_TEST_TILE", tile, 1);
    Bound call(leapfrog(Target::Cpu));
    hc_call_set_threads(call, 2);
    Grid a(Target::Cpu, {16, 16, 16}), b(Target::Cpu, {16, 16, 16});
    ASSERT_TRUE(succeeds(call.run(a, b, 3)));
    int64_t before = allocations;
    ASSERT_EQ(call.run(b, a, 200), HC_OK);
    EXPECT_EQ(allocations, before);
  }
  unsetenv("HALOCLINE_TEST_TILE");
}

TEST(Allocation, ATapeAllocatesOnlyAtFirstAndSurvivesAFailure) {
  Grid a(Target::Cpu, {3, 3, 3}, 1), expected(Target::Cpu, {3, 3, 3}, 2),
      tally(Target::Cpu, {1, 1, 1});
  ASSERT_TRUE(
      succeeds(Bound(taped(Target::Cpu)).run(a, expected, tally, 50, 0)));
  hc_status status = HC_ERROR_MEMORY;
  for (int64_t skip = 0; status != HC_OK; ++skip) {
    Bound call(taped(Target::Cpu));
    Grid out(Target::Cpu, {3, 3, 3}, 2);
    failAt = allocations + skip;
    status = call.run(a, out, tally, 50, 2048);
    failAt = -1;
    if (status != HC_OK) {
      ASSERT_EQ(status, HC_ERROR_MEMORY);
      ASSERT_TRUE(succeeds(call.run(a, out, tally, 50, 2048)));
    }
    ASSERT_EQ(out.values(), expected.values()) << skip;
    int64_t before = allocations;
    ASSERT_EQ(hc_call_run(call), HC_OK);
    ASSERT_EQ(allocations, before);
  }
}

TEST(Allocation, AMillionDeviceCallsLeaveEverythingFlat) {
  // One thread a block and no search for races keep the emulator quick.
  Sample sample = leapfrog(Target::Cuda);
  Kernel &blend = sample.module.kernels[kBlend];
  blend.tile = blend.block = {1, 1, 1};
  emulatorSet("races", 0);
  Bound call(sample);
  Grid a(Target::Cuda, {1, 1, 1}), b(Target::Cuda, {1, 1, 1});
  Values x = a.values(), y = b.values();
  emulatorReset();

  // Every call goes through scratch. Some also swap, and those are graphs.
  auto makeAThousandCalls = [&] {
    for (int i = 0; i < 1000; ++i) {
      int64_t steps = i == 0 ? 65 : i % 10 == 1;
      ASSERT_TRUE(succeeds(call.run(a, b, steps)));
      stepLeapfrog(x, y, steps);
    }
  };
  auto measure = [] {
    Values counts = {static_cast<uint64_t>(openFiles())};
    for (const char *name : {"live_allocations", "live_bytes", "live_modules"})
      counts.push_back(emulatorCounter(name));
    return counts;
  };
  // A batch becomes a graph when it comes for the second time.
  makeAThousandCalls();
  makeAThousandCalls();
  Values before = measure();
  int64_t blocks = live;
  size_t heap = heapInUse();
  for (int round = 0; round < 1000 && !HasFailure(); ++round)
    makeAThousandCalls();
  EXPECT_EQ(measure(), before);
  // The emulator's queues and counters share the heap, and vary a little.
  EXPECT_LT(live, blocks + 10);
  EXPECT_LT(heapInUse(), heap + 100'000);
  EXPECT_EQ(emulatorCounter("call:cuMemAlloc"), 1U);
  // Two kinds of batch, each with a graph and its executable form.
  EXPECT_EQ(emulatorCounter("live_graphs"), 4U);
  EXPECT_EQ(emulatorCounter("live_events"), 1U);
  EXPECT_GT(emulatorCounter("launches"), 1'000'000U);
  EXPECT_EQ(a.values(), x);
  EXPECT_EQ(call.result(3), 2 * x[0]);
}

TEST(Allocation, AnyFailureIsAStatusAndLeaksNothing) {
  std::string bytes = writeModule(leapfrog(Target::Cpu).module);
  Grid a(Target::Cpu, {2, 1, 1}), b(Target::Cpu, {2, 1, 1});
  // This sizes the thread's message, which is kept.
  hc_module_load_bytes("", 0, nullptr);
  hc_status status = HC_ERROR_MEMORY;
  int64_t skip = 0;
  for (; status != HC_OK; ++skip) {
    int64_t files = openFiles(), before = live;
    hc_module *module = nullptr;
    hc_call *call = nullptr;
    failAt = allocations + skip;
    status = hc_module_load_bytes(bytes.data(), bytes.size(), &module);
    if (status == HC_OK)
      status = hc_call_create(module, "main", &call);
    if (status == HC_OK) {
      hc_call_set_array(call, 0, &a.array);
      hc_call_set_array(call, 1, &b.array);
      hc_call_set_int(call, 2, 1);
      status = hc_call_run(call);
    }
    failAt = -1;
    hc_call_release(call);
    hc_module_release(module);
    ASSERT_EQ(live, before) << skip;
    ASSERT_EQ(openFiles(), files) << skip;
    ASSERT_TRUE(status == HC_OK || status == HC_ERROR_MEMORY)
        << hc_last_error();
  }
  EXPECT_GT(skip, 50);
}
