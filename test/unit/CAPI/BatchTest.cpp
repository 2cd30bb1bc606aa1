// Arrays with a batch: their checks, copies and swaps, and the members' order.

#include "Support/Harness.h"

#include <algorithm>
#include <random>

using namespace halocline;
using namespace halocline::test;

/// Describes a grid's packed planes as `members` blocks, one after another.
static hc_array batchOf(const Grid &grid, int64_t members) {
  hc_array array = grid.array;
  array.rank = 4;
  array.extents[2] /= members;
  array.fourth_extent = members;
  array.fourth_stride = array.extents[2] * array.strides[2];
  return array;
}

namespace {
/// One launch of a random plan over two batches, scratch with a batch, and a
/// field without one.
struct Blend {
  static constexpr int kShared = 3;
  int out, in;
  int64_t first, end, other;
  Shape shift;
};
} // namespace

static std::vector<Blend> drawBlends(std::mt19937 &engine, int64_t members) {
  auto pick = [&](int count) { return static_cast<int>(engine() % count); };
  std::vector<Blend> blends(2 + pick(10));
  for (Blend &blend : blends) {
    int out = pick(8) ? pick(3) : Blend::kShared;
    blend = {out, (out + 1 + pick(3)) % 4,
             0,   members,
             0,   {pick(3) - 1, pick(3) - 1, pick(3) - 1}};
    if (out == Blend::kShared) {
      blend.first = pick(static_cast<int>(members));
      blend.end = blend.first + 1;
    } else if (pick(6) == 0) {
      blend.other = pick(3) - 1;
      blend.first += blend.other <= 0;
      blend.end -= blend.other > 0;
    }
  }
  return blends;
}

static void applyBlend(const Blend &blend, Shape shape, Values &out,
                       const Values &in) {
  int64_t size = shape[0] * shape[1] * shape[2];
  int64_t shift =
      blend.shift[0] + shape[0] * (blend.shift[1] + shape[1] * blend.shift[2]);
  for (int64_t n = blend.first; n < blend.end; ++n) {
    uint64_t *to = &out[blend.out == Blend::kShared ? 0 : n * size];
    const uint64_t *from =
        &in[blend.in == Blend::kShared ? 0 : (n + blend.other) * size];
    for (int64_t k = 1; k + 1 < shape[2]; ++k)
      for (int64_t j = 1; j + 1 < shape[1]; ++j)
        for (int64_t i = 1; i + 1 < shape[0]; ++i) {
          int64_t p = i + shape[0] * (j + shape[1] * k);
          to[p] = 3 * to[p] + 5 * from[p + shift] + from[p];
        }
  }
}

static void expectRandomPlanIsRight(int seed, Shape shape, int64_t members) {
  std::mt19937 engine(seed);
  std::vector<Blend> blends = drawBlends(engine, members);
  Sample sample;
  int32_t a = sample.batch("a"), b = sample.batch("b");
  int32_t shared = sample.field("shared");
  Bounds all = sample.interior(a);
  BufferId scratch = sample.scratch({all.begin(), all.end()});
  // The batch may stand anywhere in memory but at the start of a row.
  Scratch &described = sample.entry().scratch.back();
  described.axes.insert(described.axes.begin() + 1 + seed % 3, kBatchAxis);
  described.ranges.insert(described.ranges.begin() + 1 + seed % 3,
                          sample.allMembers(a));
  sample.add({Clear{scratch}});
  BufferId buffers[] = {a, b, scratch, shared};
  for (const Blend &blend : blends)
    sample.add(sample.blendMembers(
        sample.blend(buffers[blend.out], buffers[blend.in],
                     sample.interior(a, -1), sample.constant(5), blend.shift),
        {sample.constant(blend.first), sample.constant(blend.end)},
        blend.other));

  Shape stacked = {shape[0], shape[1], shape[2] * members};
  Grid x(Target::Cpu, stacked, 1), y(Target::Cpu, stacked, 2),
      z(Target::Cpu, shape, 3);
  Values expected[] = {x.values(), y.values(), Values(x.values().size()),
                       z.values()};
  for (const Blend &blend : blends)
    applyBlend(blend, shape, expected[blend.out], expected[blend.in]);
  Bound call(sample);
  hc_call_set_threads(call, 1 + seed % 4);
  ASSERT_TRUE(succeeds(call.run(batchOf(x, members), batchOf(y, members), z)));
  ASSERT_TRUE(x.values() == expected[0] && y.values() == expected[1] &&
              z.values() == expected[3])
      << "seed " << seed;
}

TEST(Batch, ThreadsAndTilesChangeNoResult) {
  for (const char *tile : {"0", "2", "3"}) {
    setenv("HALOCLINE_TEST_TILE", tile, 1);
    // The second shape is too thin for tiles, so members go through whole.
    for (int seed = 0; seed < 40; ++seed)
      expectRandomPlanIsRight(
          seed, seed % 8 < 4 ? Shape{24, 20, 18} : Shape{900, 3, 3},
          1 + seed % 7);
  }
  unsetenv("HALOCLINE_TEST_TILE");
}

TEST(Batch, ALaunchWithoutMembersDoesNothing) {
  Sample sample;
  int32_t out = sample.batch("out"), in = sample.batch("in");
  sample.add(sample.blendMembers(
      sample.blend(out, in, sample.interior(out), sample.constant(1)),
      sample.allMembers(out)));
  Grid a(Target::Cpu, {3, 3, 3}, 1), b(Target::Cpu, {3, 3, 3}, 2);
  Values before = a.values();
  hc_array none = batchOf(a, 1);
  none.fourth_extent = 0;
  EXPECT_TRUE(succeeds(Bound(sample).run(none, batchOf(b, 1))));
  EXPECT_EQ(a.values(), before);
}

TEST(Batch, ArgumentsAreCheckedAlongIt) {
  Sample sample;
  int32_t out = sample.batch("out"), in = sample.batch("in");
  sample.add(sample.blendMembers(
      sample.blend(out, in, sample.interior(out), sample.constant(1)),
      sample.allMembers(out)));
  Grid grid(Target::Cpu, {2, 2, 12});
  Values before = grid.values();
  hc_array even = batchOf(grid, 6), odd = even;
  odd.data = static_cast<char *>(odd.data) + odd.fourth_stride;
  even.fourth_extent = odd.fourth_extent = 3;
  EXPECT_TRUE(refused(Bound(sample).run(even, odd), "partly overlaps"));
  EXPECT_TRUE(refused(Bound(sample).run(even, grid), "must have rank 4"));
  even.fourth_stride = 0;
  EXPECT_TRUE(refused(Bound(sample).run(even, odd), "overlap one another"));
  even.fourth_stride = odd.fourth_stride *= 2;
  Sample fixed = sample;
  fixed.entry().parameters[in].dimensions[3].extent = 4;
  EXPECT_TRUE(refused(Bound(fixed).run(even, odd), "3 points along n"));
  EXPECT_EQ(grid.values(), before);
  EXPECT_TRUE(succeeds(Bound(sample).run(even, odd)));
}

/// The first `extents` of a 6 x 6 x 6 x 6 grid, so that no dimensions join.
static hc_array cornerOf(const Grid &grid, std::array<int64_t, 4> extents) {
  hc_array array = batchOf(grid, 6);
  std::copy_n(extents.begin(), 3, array.extents);
  array.fourth_extent = extents[3];
  return array;
}

TEST(Batch, CopiesAndSwapsMoveAllFourDimensions) {
  constexpr std::array<int64_t, 4> kExtents = {5, 2, 4, 3};
  for (Target target : {Target::Cpu, Target::Cuda}) {
    Sample sample(target);
    sample.add({Swap{sample.batch("a"), sample.batch("b")}});
    Grid a(target, {6, 6, 36}, 1), b(target, {6, 6, 36}, 2),
        c(target, {6, 6, 36}, 3), host(Target::Cpu, {6, 6, 36}, 4);
    Values x = a.values(), y = b.values(), z = c.values(), w = host.values();
    for (int n = 0; n < 6 * 6 * 6 * 6; ++n)
      if (n % 6 < kExtents[0] && n / 6 % 6 < kExtents[1] &&
          n / 36 % 6 < kExtents[2] && n / 216 < kExtents[3]) {
        std::swap(x[n], y[n]);
        w[n] = z[n] = x[n];
      }
    hc_array from = cornerOf(a, kExtents);
    ASSERT_TRUE(succeeds(Bound(sample).run(from, cornerOf(b, kExtents))));
    for (hc_array to : {cornerOf(c, kExtents), cornerOf(host, kExtents)})
      ASSERT_TRUE(succeeds(hc_array_copy(&to, &from, nullptr)));
    EXPECT_EQ(a.values(), x);
    EXPECT_EQ(b.values(), y);
    EXPECT_EQ(c.values(), z);
    EXPECT_EQ(host.values(), w);
  }
}

TEST(Batch, ASignatureHasAFourthDimension) {
  Sample sample;
  sample.field("tracers", 2);
  std::vector<ArrayDimension> &dimensions =
      sample.entry().parameters[0].dimensions;
  dimensions.insert(dimensions.begin(), {kBatchAxis});
  dimensions.back() = {2, 7, 1, 3, 4, 'f'};
  std::string bytes = writeModule(sample.module);
  hc_module *module = nullptr;
  ASSERT_TRUE(
      succeeds(hc_module_load_bytes(bytes.data(), bytes.size(), &module)));
  hc_parameter p = {};
  p.struct_size = sizeof p;
  EXPECT_TRUE(succeeds(hc_entry_parameter(module, "main", 0, &p)));
  EXPECT_STREQ(p.axes, "nxy");
  EXPECT_EQ(std::tuple(p.rank, p.extents[0], p.halo_low[0], p.halo_low[1]),
            std::tuple(4, -1, 0, 2));
  EXPECT_EQ(std::tuple(p.fourth_axis, p.fourth_location, p.fourth_extent,
                       p.fourth_stride, p.fourth_halo_low, p.fourth_halo_high),
            std::tuple('z', 'f', 7, 1, 3, 4));
  p.struct_size = offsetof(hc_parameter, fourth_axis);
  EXPECT_TRUE(refused(hc_entry_parameter(module, "main", 0, &p), "has rank 4"));
  hc_module_release(module);
}
