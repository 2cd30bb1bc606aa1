// Loops in reverse, against plans that make each state from the start again.

#include "Support/Harness.h"
#include "emulator.h"

#include <functional>

using namespace halocline;
using namespace halocline::test;
using Op = Expr::Op;

static Wave untaped() {
  Wave wave(Target::Cpu);
  ExprId last = wave.expr(Op::Sub, wave.count, wave.constant(1));
  ExprId pass = wave.expr(Op::Sub, last, wave.expr(Op::Counter, 0));
  std::vector<Step> body = wave.start();
  body.push_back(wave.forward(pass, 1));
  wave.reverse(pass, body);
  wave.add({Loop{wave.count, body}});
  return wave;
}

namespace {
struct Outcome {
  Values out;
  int64_t passes = 0;
};
} // namespace

static Outcome run(Bound &call, Target target, Shape shape, int64_t count,
                   int64_t memory) {
  Grid a(target, shape, 1), out(target, shape, 2), tally(target, {1, 1, 1}, 3);
  uint64_t tripled = tally.values()[0];
  EXPECT_TRUE(succeeds(call.run(a, out, tally, count, memory)));
  Outcome outcome = {out.values()};
  for (uint64_t end = tally.values()[0]; tripled != end; tripled *= 3)
    ++outcome.passes;
  return outcome;
}

class Tapes : public ::testing::TestWithParam<Target> {};
INSTANTIATE_TEST_SUITE_P(, Tapes, ::testing::Values(Target::Cpu, Target::Cuda),
                         [](const auto &info) {
                           return info.param == Target::Cpu ? "Cpu" : "Cuda";
                         });

/// Each field has 3 x 3 x 3 numbers, which take two lines of 128 bytes.
static constexpr int64_t kStateBytes = int64_t{2} * 256;

/// `call` on the target must give what `plain` does on the CPU.
static void expectSameInAnyMemory(Bound &plain, Bound &call, Target target) {
  for (int64_t count : {-3, 0, 1, 2, 7, 24}) {
    Values expected = run(plain, Target::Cpu, {3, 3, 3}, count, 0).out;
    for (int64_t states : {0, 1, 2, 2, 3, 5, 30})
      EXPECT_EQ(run(call, target, {3, 3, 3}, count, states * kStateBytes).out,
                expected)
          << count << ", " << states;
  }
}

TEST_P(Tapes, GiveEachPassItsStateInAnyMemory) {
  Bound plain(untaped());
  for (int32_t needed : {1, 2}) {
    SCOPED_TRACE(needed);
    Bound call(taped(GetParam(), needed));
    expectSameInAnyMemory(plain, call, GetParam());
  }
}

TEST_P(Tapes, RunNoPassAgainIfAllFit) {
  Bound call(taped(GetParam()));
  EXPECT_EQ(run(call, GetParam(), {3, 3, 3}, 40, 0).passes, 40);
  EXPECT_EQ(run(call, GetParam(), {3, 3, 3}, 40, 20 * kStateBytes).passes, 40);
  EXPECT_GT(run(call, GetParam(), {3, 3, 3}, 40, 19 * kStateBytes).passes, 40);
}

TEST_P(Tapes, RefuseTooLittleMemoryBeforeAnyStore) {
  Bound call(taped(GetParam()));
  Grid a(GetParam(), {3, 3, 3}), out(GetParam(), {3, 3, 3}),
      tally(GetParam(), {1, 1, 1});
  Values before = tally.values();
  EXPECT_TRUE(refused(call.run(a, out, tally, 9, kStateBytes - 1),
                      "the least that would do is 512"));
  EXPECT_EQ(tally.values(), before);
  EXPECT_TRUE(succeeds(call.run(a, out, tally, 9, kStateBytes)));
}

TEST(Tape, TenThousandPassesInThirtyStates) {
  Bound call(taped(Target::Cpu, 2));
  Outcome ample = run(call, Target::Cpu, {3, 3, 3}, 10'000, 0);
  Outcome tight = run(call, Target::Cpu, {3, 3, 3}, 10'000, 30 * kStateBytes);
  EXPECT_EQ(ample.passes, 10'000);
  EXPECT_EQ(tight.passes, 34'020);
  EXPECT_EQ(tight.out, ample.out);
}

TEST(Tape, CopiesJoinTilesAndThreads) {
  Shape shape = {5, 22, 26};
  Bound plain(untaped());
  Values expected = run(plain, Target::Cpu, shape, 13, 0).out;
  for (const char *thickness : {"1", "2", "5"}) {
    setenv("HALOCLINE_TEST_TILE", thickness, 1);
    for (int threads : {1, 2, 3}) {
      Bound call(taped(Target::Cpu));
      hc_call_set_threads(call, threads);
      for (int64_t memory : {0, 50'000, 150'000})
        EXPECT_EQ(run(call, Target::Cpu, shape, 13, memory).out, expected);
    }
  }
  unsetenv("HALOCLINE_TEST_TILE");
}

TEST_P(Tapes, StartAfreshAfterAnInterrupt) {
  Bound call(taped(GetParam())), plain(untaped());
  Grid a(GetParam(), {3, 3, 3}), out(GetParam(), {3, 3, 3}),
      tally(GetParam(), {1, 1, 1});
  auto stop = [](void *handle) -> int32_t {
    EXPECT_TRUE(succeeds(hc_call_settle(static_cast<hc_call *>(handle))));
    return 1;
  };
  hc_call_set_interrupt(call, stop, static_cast<hc_call *>(call));
  EXPECT_TRUE(fails(call.run(a, out, tally, int64_t{1} << 40, 9 * kStateBytes),
                    HC_ERROR_INTERRUPTED, "interrupted"));
  hc_call_set_interrupt(call, nullptr, nullptr);
  EXPECT_EQ(run(call, GetParam(), {3, 3, 3}, 9, 2 * kStateBytes).out,
            run(plain, Target::Cpu, {3, 3, 3}, 9, 0).out);
}

TEST(Tape, AStateMayBeSavedAfterItsFill) {
  auto filling = [](bool afterFills) {
    Wave wave = taped(Target::Cpu, 2);
    auto bodyOf = [](Step &step) { return &std::get<Loop>(step.action).body; };
    std::vector<Step> &steps = wave.entry().steps;
    auto *first = bodyOf(steps.rbegin()[1]), *back = bodyOf(steps.back());
    std::get<Record>(first->front().action).afterFills = afterFills;
    Step fill = wave.wrap(wave.a);
    std::get<Launch>(fill.action).operands[0].index = wave.now;
    for (std::vector<Step> *body : {first, bodyOf((*back)[1])})
      body->insert(body->begin() + 1, fill);
    back->insert(back->begin() + 2, fill);
    return wave;
  };
  Bound before(filling(false)), after(filling(true));
  Values expected = run(before, Target::Cpu, {4, 4, 4}, 17, 0).out;
  for (int64_t memory : {0, 1500, 5000})
    EXPECT_EQ(run(after, Target::Cpu, {4, 4, 4}, 17, memory).out, expected);
}

/// Each pass keeps a field that it makes of `now`, and its reverse reads that.
static Wave keeping(Target target, bool hasTape) {
  Wave wave(target);
  BufferId kept = wave.local();
  auto keep = [&](std::vector<Step> steps, ExprId pass) {
    steps.push_back({Clear{kept}});
    steps.push_back(wave.blend(kept, wave.now, wave.padded, pass));
    return steps;
  };
  auto counter = [&](int depth) { return wave.expr(Op::Counter, depth); };
  ExprId pass = counter(0);
  std::vector<Step> body;
  if (hasTape) {
    Record record{7, {kept, wave.now, wave.old}, 1, wave.memory};
    record.keepsValues = true;
    wave.entry().steps = wave.start();
    wave.add(wave.forward(wave.count, 0, keep({{record}}, pass)));
    body = {{Rewind{7}},
            wave.forward(wave.count, 1, keep({{Replay{7}}}, counter(1)))};
  } else {
    ExprId last = wave.expr(Op::Sub, wave.count, wave.constant(1));
    pass = wave.expr(Op::Sub, last, pass);
    body = wave.start();
    body.push_back(wave.forward(pass, 1));
    body = keep(body, pass);
  }
  body.push_back({Swap{wave.now, kept}});
  wave.reverse(pass, body);
  wave.add({Loop{wave.count, body}});
  return wave;
}

TEST_P(Tapes, GiveEachPassTheValuesThatItKept) {
  Bound plain(keeping(Target::Cpu, false)), call(keeping(GetParam(), true));
  expectSameInAnyMemory(plain, call, GetParam());
  EXPECT_EQ(run(call, GetParam(), {3, 3, 3}, 40, 20 * kStateBytes).passes, 40);
}

TEST(Tape, ADeviceHoldsNoMoreThanThePresentBudget) {
  Bound call(taped(Target::Cuda, 2));
  auto heldAfter = [&](int64_t count, int64_t states) {
    run(call, Target::Cuda, {3, 3, 3}, count, states * kStateBytes);
    return static_cast<int64_t>(emulatorCounter("live_bytes"));
  };
  int64_t rest = heldAfter(0, 1);
  for (int64_t states : {1, 7, 40, 3})
    EXPECT_EQ(heldAfter(50, states) - rest, states * kStateBytes);
  EXPECT_EQ(heldAfter(50, 1000) - rest, 50 * kStateBytes);
}

TEST(Tape, StepsOutOfPlaceAreRefused) {
  auto complaint = [](auto makeStep) -> std::string {
    Wave wave = taped(Target::Cpu);
    wave.add(makeStep(wave));
    std::string bytes = writeModule(wave.module);
    hc_module *module = nullptr;
    EXPECT_EQ(hc_module_load_bytes(bytes.data(), bytes.size(), &module),
              HC_ERROR_MODULE);
    return hc_last_error();
  };
  auto loop = [](Wave &w, Step first) { return Step{Loop{w.count, {first}}}; };
  const std::pair<const char *, std::function<Step(Wave &)>> cases[] = {
      {"does not begin a loop", [](Wave &) { return Step{Record{1, {}}}; }},
      {"tape of its own", [&](Wave &w) { return loop(w, {Record{7, {}}}); }},
      {"more than its state",
       [&](Wave &w) { return loop(w, {Record{1, {}, 1}}); }},
      {"local fields", [&](Wave &w) { return loop(w, {Record{1, {w.a}}}); }},
      {"follows no record", [&](Wave &w) { return loop(w, {Rewind{1}}); }},
      {"that of its rewind", [&](Wave &w) { return loop(w, {Replay{7}}); }},
      {"with a parameter", [](Wave &w) { return Step{Swap{w.a, w.old}}; }},
      {"no box", [](Wave &w) { return Step{Discard{w.old, {}}}; }},
  };
  for (const auto &[words, makeStep] : cases)
    EXPECT_PRED_FORMAT2(::testing::IsSubstring, words, complaint(makeStep));
}
