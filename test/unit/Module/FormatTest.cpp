// The module file: round trips, damage, and plans that must not be trusted.

#include "Module/Error.h"
#include "Support/Harness.h"

using namespace halocline;
using namespace halocline::test;

static std::string complaintAbout(std::string_view bytes) {
  try {
    readModule(bytes);
    return "";
  } catch (const Error &error) {
    EXPECT_EQ(error.fault, Fault::Module);
    return error.what();
  }
}

#define EXPECT_COMPLAINT(BYTES, WORDS)                                         \
  EXPECT_PRED_FORMAT2(::testing::IsSubstring, WORDS, complaintAbout(BYTES))

static Sample smallSample() {
  Sample sample = leapfrog(Target::Cuda);
  sample.module.code = std::string("a\0b", 3);
  return sample;
}

TEST(Format, RoundTrips) {
  Sample sample = smallSample();
  sample.entry().name = "größe";
  ExprId least = sample.constant(INT64_MIN), most = sample.constant(INT64_MAX);
  sample.add({Require{most, {"a", "b"}, {least}}});
  std::string bytes = writeModule(sample.module);
  Module copy = readModule(bytes);
  EXPECT_EQ(writeModule(copy), bytes);
  EXPECT_EQ(copy.code, sample.module.code);
  EXPECT_EQ(copy.entries[0].name, "größe");
  EXPECT_EQ(copy.entries[0].exprs[least].value, INT64_MIN);
  EXPECT_EQ(copy.entries[0].exprs[most].value, INT64_MAX);
}

TEST(Format, NoticesAnyChangedByteAndAnyCut) {
  std::string bytes = writeModule(smallSample().module);
  for (size_t i = 0; i < bytes.size(); ++i) {
    std::string changed = bytes;
    changed[i] ^= 1 << i % 8;
    EXPECT_NE(complaintAbout(changed), "") << i;
    EXPECT_NE(complaintAbout(bytes.substr(0, i)), "") << i;
  }
}

TEST(Format, NamesTheDamage) {
  std::string bytes = writeModule(smallSample().module);
  EXPECT_COMPLAINT("func.func @main", "not a Halocline module");
  EXPECT_COMPLAINT(bytes.substr(0, 100), "cut short at 100 of");
  EXPECT_COMPLAINT(bytes + "\n", "longer than its header says");
  EXPECT_COMPLAINT(sealModule(bytes.substr(kHeaderBytes) + "x"),
                   "bytes follow");
  EXPECT_COMPLAINT(sealModule(std::string(20, '\xff')), "has no end");
  EXPECT_COMPLAINT(sealModule("\x02\xfe\xff\x7f"), "longer than the file");
  bytes.back() ^= 1;
  EXPECT_COMPLAINT(bytes, "checksum");
  bytes[4] = 7;
  EXPECT_COMPLAINT(bytes, "format version 7, which is newer");
}

TEST(Format, RefusesDeepNesting) {
  Sample sample = smallSample();
  for (int i = 0; i < 100; ++i)
    sample.entry().steps = {{Loop{0, sample.entry().steps}}};
  EXPECT_COMPLAINT(writeModule(sample.module), "nest too deeply");
}

static Launch &lastLaunch(Sample &sample) {
  return std::get<Launch>(sample.entry().steps.back().action);
}

TEST(Format, RefusesInvalidModules) {
  using Op = Expr::Op;
  const std::pair<const char *, void (*)(Sample &)> cases[] = {
      {"target", [](Sample &s) { s.module.target = Target{7}; }},
      {"name of its own",
       [](Sample &s) { s.module.entries.push_back(s.entry()); }},
      {"order", [](Sample &s) { s.module.kernels[0].order = {0, 1, 1}; }},
      {"tile", [](Sample &s) { s.module.kernels[0].tile[1] = 0; }},
      {"workspace", [](Sample &s) { s.module.kernels[0].workspace = -1; }},
      {"4 KiB", [](Sample &s) { s.module.kernels[0].parameters.resize(513); }},
      {"no axis",
       [](Sample &s) { s.module.kernels[0].parameters[0].axis = 3; }},
      {"not distinct",
       [](Sample &s) { s.entry().parameters[0].dimensions[1].axis = 0; }},
      {"halo",
       [](Sample &s) { s.entry().parameters[0].dimensions[1].haloLow = -1; }},
      {"a batch has a halo",
       [](Sample &s) {
         s.entry().parameters[0].dimensions.push_back(
             {kBatchAxis, kDynamic, kDynamic, 1});
       }},
      {"before it is defined",
       [](Sample &s) { lastLaunch(s).members = {0, 999}; }},
      {"no earlier", [](Sample &s) { s.entry().parameters[0].sameAs = 1; }},
      {"before it is defined", [](Sample &s) { s.expr(Op::Add, 0, 999); }},
      {"no number argument", [](Sample &s) { s.expr(Op::Argument, 0); }},
      {"stands for an integer",
       [](Sample &s) { s.add({Loop{s.expr(Op::ToFloat, 0), {}}}); }},
      {"stands for an integer",
       [](Sample &s) { s.expr(Op::Add, 0, s.expr(Op::ToFloat, 0)); }},
      {"launch shape", [](Sample &s) { s.module.kernels[0].leastMarch = 2; }},
      {"launch shape", [](Sample &s) { s.module.kernels[0].freeAxes = 3; }},
      {"no extent", [](Sample &s) { s.expr(Op::Extent, 2, 0); }},
      {"outside its loop",
       [](Sample &s) { s.add({Loop{s.expr(Op::Counter), {}}}); }},
      {"no kernel", [](Sample &s) { lastLaunch(s).kernel = 1; }},
      {"do not fit", [](Sample &s) { lastLaunch(s).operands.pop_back(); }},
      {"no buffer", [](Sample &s) { lastLaunch(s).operands[0].index = 2; }},
      {"swap", [](Sample &s) { s.add({Swap{0, 2}}); }},
      {"clear", [](Sample &s) { s.add({Clear{0}}); }},
      {"of no known kind",
       [](Sample &s) {
         s.add({ExchangeStart{{}, {}, 1, 0, ExchangeStart::Transposed{4}}});
       }},
      {"only copied",
       [](Sample &s) {
         s.add({ExchangeStart{{}, {}, 0, 1, ExchangeStart::Transposed::Fold}});
       }},
      {"names no trade", [](Sample &s) { s.expr(Op::Depth); }},
      {"before it is defined",
       [](Sample &s) {
         s.entry().split[0] = true;
         s.entry().trades.push_back({s.expr(Op::Depth)});
       }},
      {"swap", [](Sample &s) { s.add({Swap{s.scratch(), s.scratch()}}); }},
      {"a break has no loop", [](Sample &s) { s.add({Break{s.scratch()}}); }},
      {"no box of floats", [](Sample &s) { s.add({Inspect{0, {}, "", ""}}); }},
      {"a message has no", [](Sample &s) { s.add({Warn{{0, {""}, {}}}}); }},
      {"a message has no", [](Sample &s) { s.add({Fail{{0, {""}, {}}}}); }},
      {"does not fit its model",
       [](Sample &s) {
         s.scratch();
         s.entry().scratch.back().model = 2;
       }},
      {"alternate", [](Sample &s) { s.add({Require{0, {}, {0}}}); }},
      {"result", [](Sample &s) { s.entry().results = {0}; }},
  };
  for (auto [words, spoil] : cases) {
    Sample sample = smallSample();
    spoil(sample);
    EXPECT_COMPLAINT(writeModule(sample.module), words);
  }
}
