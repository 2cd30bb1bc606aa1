// Feeds array descriptors to the C interface. What it accepts must give the
// right result, and what it refuses must leave memory alone.

#include "Support/Harness.h"

#include <algorithm>
#include <fuzzer/FuzzedDataProvider.h>

#include <cstring>
#include <numeric>
#include <optional>
#include <set>

using namespace halocline;
using namespace halocline::test;

static constexpr int64_t kWords = 256;

/// main(out, in) blends two fields of one shape. Without the launch, it only
/// checks them, so any address is safe.
static Sample makeSample(bool launches, bool hasBatch) {
  Sample sample;
  int32_t out = hasBatch ? sample.batch("out") : sample.field("out");
  int32_t in = hasBatch ? sample.batch("in") : sample.field("in");
  sample.entry().parameters[out].written = true;
  Bounds box = sample.interior(out), other = sample.interior(in);
  auto requireAlike = [&](ExprRange first, ExprRange second) {
    sample.add({Require{sample.expr(Expr::Op::Equal, first.high, second.high),
                        {"shapes differ"},
                        {}}});
  };
  for (int axis = 0; axis < kNumAxes; ++axis)
    requireAlike(box[axis], other[axis]);
  if (hasBatch)
    requireAlike(sample.allMembers(out), sample.allMembers(in));
  if (!launches)
    return sample;
  Step blend = sample.blend(out, in, box, sample.constant(1));
  sample.add(hasBatch ? sample.blendMembers(blend, sample.allMembers(out))
                      : blend);
  return sample;
}

static hc_array tameArray(FuzzedDataProvider &input, Values &memory,
                          Shape shape, std::optional<int64_t> members) {
  hc_array array = describe(&memory[input.ConsumeIntegral<uint8_t>()], shape);
  for (int64_t &stride : array.strides)
    stride = 8 * input.ConsumeIntegralInRange<int64_t>(-20, 20);
  if (members) {
    array.rank = 4;
    array.fourth_extent = *members;
    array.fourth_stride = 8 * input.ConsumeIntegralInRange<int64_t>(-60, 60);
  }
  return array;
}

/// Overwrites some members, but keeps `struct_size` true to the memory.
static void spoil(FuzzedDataProvider &input, hc_array &array) {
  while (input.ConsumeBool()) {
    size_t word = input.ConsumeIntegralInRange<size_t>(0, sizeof array / 8 - 1);
    int64_t value = input.ConsumeIntegral<int64_t>();
    value >>= input.ConsumeIntegralInRange(0, 63);
    std::memcpy(reinterpret_cast<char *>(&array) + 8 * word, &value, 8);
  }
  array.struct_size = std::min(array.struct_size, sizeof array);
}

/// The words of `memory` that a tame array names, or false if some lie outside.
static bool findWords(const hc_array &array, const Values &memory,
                      std::vector<int64_t> &words) {
  int64_t first = static_cast<uint64_t *>(array.data) - memory.data();
  const int64_t *n = array.extents, *s = array.strides;
  int64_t members = array.rank == 4 ? array.fourth_extent : 1;
  for (; members > 0; --members, first += array.fourth_stride / 8)
    for (int64_t k = 0; k < n[2]; ++k)
      for (int64_t j = 0; j < n[1]; ++j)
        for (int64_t i = 0; i < n[0]; ++i)
          words.push_back(first + (i * s[0] + j * s[1] + k * s[2]) / 8);
  return std::all_of(words.begin(), words.end(),
                     [](int64_t word) { return word >= 0 && word < kWords; });
}

static void require(bool holds) {
  if (!holds)
    std::abort();
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  // The calls live on, so each input also meets what the last one left.
  static Bound checkers[] = {Bound(makeSample(false, false)),
                             Bound(makeSample(false, true))};
  static Bound runners[] = {Bound(makeSample(true, false)),
                            Bound(makeSample(true, true))};
  FuzzedDataProvider input(data, size);
  std::optional<int64_t> members;
  if (input.ConsumeBool())
    members = input.ConsumeIntegralInRange(0, 3);
  Bound &checker = checkers[members ? 1 : 0];
  Bound &runner = runners[members ? 1 : 0];
  Values memory(kWords);
  std::iota(memory.begin(), memory.end(), 1);
  Shape shape;
  for (int64_t &extent : shape)
    extent = input.ConsumeIntegralInRange(0, 5);
  hc_array out = tameArray(input, memory, shape, members);
  hc_array in = tameArray(input, memory, shape, members);

  std::vector<int64_t> written, read;
  if (findWords(out, memory, written) && findWords(in, memory, read)) {
    std::set<int64_t> distinct(written.begin(), written.end());
    bool isLegal = distinct.size() == written.size();
    for (int64_t word : read)
      isLegal &= distinct.count(word) == 0;
    Values expected = memory;
    for (size_t i = 0; isLegal && i < written.size(); ++i)
      expected[written[i]] = 3 * memory[written[i]] + 2 * memory[read[i]];
    require(runner.run(out, in) == (isLegal ? HC_OK : HC_ERROR_ARGUMENT));
    require(memory == expected);

    for (size_t i = 0; i < written.size(); ++i)
      expected[written[i]] = memory[read[i]];
    require(hc_array_copy(&out, &in, nullptr) == HC_OK);
    require(distinct.size() != written.size() || memory == expected);
  }

  spoil(input, out);
  spoil(input, in);
  if (input.ConsumeBool()) {
    std::copy_n(out.extents, 3, in.extents);
    in.fourth_extent = out.fourth_extent;
  }
  hc_status status = checker.run(out, in);
  require(status == HC_OK || status == HC_ERROR_ARGUMENT ||
          status == HC_ERROR_MEMORY);
  return 0;
}
