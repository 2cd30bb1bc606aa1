// Loading, saving and inspecting modules; memory and copies; null pointers.

#include "Support/Harness.h"

#include <cmath>
#include <elf.h>
#include <filesystem>
#include <fstream>

using namespace halocline;
using namespace halocline::test;
namespace fs = std::filesystem;

class Modules : public ::testing::Test {
protected:
  Modules() { fs::create_directory(folder); }
  ~Modules() override {
    hc_module_release(module);
    fs::remove_all(folder);
  }
  hc_status load() {
    hc_module_release(std::exchange(module, nullptr));
    std::string bytes = writeModule(sample.module);
    return hc_module_load_bytes(bytes.data(), bytes.size(), &module);
  }

  Sample sample = leapfrog(Target::Cpu);
  hc_module *module = nullptr;
  fs::path folder = fs::temp_directory_path() /
                    ("halocline-größe " + std::to_string(getpid()));
};

TEST_F(Modules, SaveReplacesAFileWholeAndFollowsLinks) {
  ASSERT_TRUE(succeeds(load()));
  fs::path path = folder / "step.hcm", link = folder / "link";
  std::ofstream(path) << "older";
  fs::create_symlink(path, link);
  ASSERT_TRUE(succeeds(hc_module_save(module, link.c_str())));
  EXPECT_TRUE(fs::is_symlink(link));
  EXPECT_EQ(std::distance(fs::directory_iterator(folder), {}), 2);
  hc_module *copy = nullptr;
  EXPECT_TRUE(succeeds(hc_module_load(path.c_str(), &copy)));
  hc_module_release(copy);
}

TEST_F(Modules, FileErrorsNameThePathAndLeaveNothing) {
  ASSERT_TRUE(succeeds(load()));
  fs::path missing = folder / "no" / "step.hcm", inner = folder / "inner";
  fs::create_directory(inner);
  hc_module *other = nullptr;
  EXPECT_TRUE(fails(hc_module_load(missing.c_str(), &other), HC_ERROR_IO,
                    "step.hcm': No such file"));
  EXPECT_TRUE(fails(hc_module_load(folder.c_str(), &other), HC_ERROR_IO,
                    "Is a directory"));
  EXPECT_TRUE(fails(hc_module_load("/dev/zero", &other), HC_ERROR_MODULE,
                    "/dev/zero: this is not a Halocline module"));
  EXPECT_EQ(other, nullptr);
  EXPECT_TRUE(fails(hc_module_save(module, missing.c_str()), HC_ERROR_IO,
                    "No such file"));
  EXPECT_TRUE(fails(hc_module_save(module, inner.c_str()), HC_ERROR_IO,
                    "Is a directory"));
  EXPECT_EQ(std::distance(fs::directory_iterator(folder), {}), 1);
}

// The saved modules hold code for x86-64.
#ifdef __x86_64__

struct Versions : Modules, testing::WithParamInterface<const char *> {};
INSTANTIATE_TEST_SUITE_P(Saved, Versions,
                         testing::Values(SAVED_MODULES "version1.hcm",
                                         SAVED_MODULES "version2.hcm",
                                         SAVED_MODULES "version3.hcm"));

TEST_P(Versions, AFileStillRuns) {
  ASSERT_TRUE(succeeds(hc_module_load(GetParam(), &module)));
  hc_call *call = nullptr;
  ASSERT_TRUE(succeeds(hc_call_create(module, "drift", &call)));
  std::vector<double> fields[2] = {{0, 1, 2, 3, 4, 5, 0},
                                   {0, 0, 0, 0, 0, 0, 0}};
  for (int32_t index : {0, 1}) {
    hc_array array = describe(fields[index].data(), {7, 1, 1});
    array.type = HC_FLOAT64;
    array.rank = 1;
    EXPECT_TRUE(succeeds(hc_call_set_array(call, index, &array)));
  }
  hc_call_set_float(call, 2, 2);
  hc_call_set_int(call, 3, 3);
  double total = 0;
  EXPECT_TRUE(succeeds(hc_call_run(call)));
  EXPECT_TRUE(succeeds(hc_call_get_float(call, 4, &total)));
  hc_call_release(call);
  EXPECT_EQ(std::vector(&fields[0][1], &fields[0][6]),
            (std::vector<double>{24, 32, 40, 8, 16}));
  EXPECT_EQ(total, 120);
}

TEST_F(Modules, AFileOfVersion4StillRuns) {
  ASSERT_TRUE(succeeds(hc_module_load(SAVED_MODULES "version4.hcm", &module)));
  hc_call *call = nullptr;
  ASSERT_TRUE(succeeds(hc_call_create(module, "decay", &call)));
  std::vector<double> c = {16, 16, 32, 32, 48, 48, 96, 96}, totals(2);
  int8_t bottom[] = {0, 5};
  hc_array arrays[] = {
      {sizeof(hc_array),
       c.data(),
       HC_FLOAT64,
       HC_CPU,
       0,
       4,
       {2, 1, 2},
       {8, 16, 16},
       2,
       32},
      {sizeof(hc_array), bottom, HC_INT8, HC_CPU, 0, 2, {2, 1}, {1, 2}, 0, 0},
      {sizeof(hc_array),
       totals.data(),
       HC_FLOAT64,
       HC_CPU,
       0,
       1,
       {2},
       {8},
       0,
       0}};
  for (int32_t index : {0, 1, 2})
    EXPECT_TRUE(succeeds(hc_call_set_array(call, index, &arrays[index])));
  hc_call_set_float(call, 3, 20);
  double total = 0;
  const char *warnings = "";
  EXPECT_TRUE(succeeds(hc_call_run(call)));
  EXPECT_TRUE(succeeds(hc_call_get_float(call, 4, &total)));
  EXPECT_TRUE(succeeds(hc_call_get_warnings(call, &warnings)));
  EXPECT_EQ(c, (std::vector<double>{2, 2, 4, 4, 6, 6, 12, 12}));
  EXPECT_EQ(totals, (std::vector<double>{6, 18}));
  EXPECT_EQ(total, 24);
  EXPECT_PRED_FORMAT2(::testing::IsSubstring, "clamped", warnings);
  c[7] = INFINITY;
  EXPECT_TRUE(fails(hc_call_run(call), HC_ERROR_NOT_FINITE, "totals"));
  hc_call_release(call);
}

TEST_F(Modules, AFileOfVersion6StillRuns) {
  ASSERT_TRUE(succeeds(hc_module_load(SAVED_MODULES "version6.hcm", &module)));
  hc_call *call = nullptr;
  ASSERT_TRUE(succeeds(hc_call_create(module, "ramp_adjoint", &call)));
  // Three steps give a^8 / 2^14. The second budget holds one state.
  for (int64_t memory : {0, 128}) {
    std::vector<double> a = {2, 4, 8}, cotangent = {1, 1, 3};
    for (int32_t index : {0, 2}) {
      hc_array array = describe((index ? cotangent : a).data(), {3, 1, 1});
      array.type = HC_FLOAT64;
      array.rank = 1;
      EXPECT_TRUE(succeeds(hc_call_set_array(call, index, &array)));
    }
    hc_call_set_int(call, 1, 3);
    hc_call_set_int(call, 3, memory);
    EXPECT_TRUE(succeeds(hc_call_run(call)));
    EXPECT_EQ(cotangent, (std::vector<double>{0.0625, 8, 3072}));
    hc_call_set_int(call, 1, 6);
    EXPECT_TRUE(fails(hc_call_run(call), HC_ERROR_NO_DERIVATIVE,
                      "step 5 starts at 1.71799e+10"));
  }
  hc_call_release(call);
}

TEST_F(Modules, CodeForAnotherArchitectureIsRefused) {
  sample.module.architecture = "neoverse-v2";
  sample.module.code[offsetof(Elf64_Ehdr, e_machine)] =
      static_cast<char>(EM_AARCH64);
  EXPECT_TRUE(fails(load(), HC_ERROR_MODULE,
                    "holds code for aarch64 (the target 'neoverse-v2'), but "
                    "this CPU is x86-64"));
}

TEST_F(Modules, AFeatureThatTheCpuHasIsNotNamed) {
  sample.module.features = {"sse3", "avx1024"};
  EXPECT_TRUE(fails(load(), HC_ERROR_MODULE, "this CPU lacks: avx1024;"));
}

#else

TEST_F(Modules, CodeForAnotherArchitectureIsRefused) {
  for (const char *path :
       {SAVED_MODULES "version1.hcm", SAVED_MODULES "version2.hcm",
        SAVED_MODULES "version3.hcm", SAVED_MODULES "version4.hcm"})
    EXPECT_TRUE(fails(hc_module_load(path, &module), HC_ERROR_MODULE,
                      "holds code for x86-64 (the target 'x86-64'), but this "
                      "CPU is aarch64"));
}

#endif

TEST_F(Modules, AMissingFeatureIsNamed) {
  sample.module.features = {"avx1024", "sve9"};
  EXPECT_TRUE(fails(load(), HC_ERROR_MODULE, "this CPU lacks: avx1024, sve9;"));
}

TEST_F(Modules, BadCodeIsAnError) {
  hc_call *call = nullptr;
  sample.module.kernels[0].symbol = "absent";
  ASSERT_TRUE(succeeds(load()));
  EXPECT_TRUE(fails(hc_call_create(module, "main", &call), HC_ERROR_MODULE,
                    "lacks the kernel 'absent'"));
  sample.module.code = "no shared object";
  ASSERT_TRUE(succeeds(load()));
  EXPECT_TRUE(fails(hc_call_create(module, "main", &call), HC_ERROR_MODULE,
                    "cannot load"));
  EXPECT_EQ(call, nullptr);
}

TEST_F(Modules, ALoadedModuleIsNotTakenForTheNext) {
  Bound first(sample);
  sample.module.code = "no shared object";
  ASSERT_TRUE(succeeds(load()));
  hc_call *call = nullptr;
  EXPECT_EQ(hc_call_create(module, "main", &call), HC_ERROR_MODULE);
}

TEST_F(Modules, DescribeTheirSignatures) {
  sample.entry().parameters[1].dimensions[2].extent = 64;
  sample.entry().parameters[1].dimensions[0] = {0, kDynamic, 1, 0, 0, 'f'};
  ASSERT_TRUE(succeeds(load()));
  int32_t count = 0, device = -1, arguments = 0, results = 0;
  const char *name = "";
  hc_module_entry_count(module, &count);
  hc_module_device(module, &device);
  hc_module_entry_name(module, 0, &name);
  hc_entry_counts(module, name, &arguments, &results);
  EXPECT_EQ(std::tuple(count, device, arguments, results),
            std::tuple(1, HC_CPU, 3, 1));

  hc_parameter b = {};
  b.struct_size = sizeof b;
  ASSERT_TRUE(succeeds(hc_entry_parameter(module, "main", 1, &b)));
  EXPECT_STREQ(b.name, "b");
  EXPECT_STREQ(b.axes, "xyz");
  EXPECT_STREQ(b.locations, "f--");
  EXPECT_EQ(std::tuple(b.type, b.is_field, b.written, b.rank),
            std::tuple(HC_INT64, 1, 1, 3));
  EXPECT_EQ(std::tuple(b.extents[0], b.extents[2], b.strides[0], b.strides[1]),
            std::tuple(-1, 64, 1, 0));
  ASSERT_TRUE(succeeds(hc_entry_parameter(module, "main", 3, &b)));
  EXPECT_EQ(std::tuple(b.type, b.is_field), std::tuple(HC_INT64, 0));

  EXPECT_TRUE(
      refused(hc_entry_parameter(module, "main", 4, &b), "parameter 4"));
  EXPECT_TRUE(refused(hc_module_entry_name(module, 1, &name), "no entry 1"));
  EXPECT_TRUE(refused(hc_entry_counts(module, "mian", &count, &count),
                      "no entry 'mian'; it has 'main'"));
}

TEST_F(Modules, ResultsNeedARun) {
  Bound call(sample);
  double value = 0;
  EXPECT_TRUE(refused(hc_call_get_float(call, 3, &value), "until a run"));
  uint64_t a = 21, b = 0;
  ASSERT_TRUE(
      succeeds(call.run(describe(&a, {1, 1, 1}), describe(&b, {1, 1, 1}), 0)));
  EXPECT_TRUE(refused(hc_call_get_float(call, 0, &value), "counted from 3"));
  EXPECT_TRUE(succeeds(hc_call_get_float(call, 3, &value)));
  EXPECT_EQ(value, 42);
}

TEST_F(Modules, NullPointersAreRefused) {
  ASSERT_TRUE(succeeds(load()));
  Bound call(sample);
  hc_module *other;
  hc_call *made;
  hc_array array = describe(nullptr, {});
  int32_t number;
  for (hc_status status : {hc_module_load(nullptr, &other),
                           hc_module_load("a", nullptr),
                           hc_module_load_bytes(nullptr, 1, &other),
                           hc_module_save(nullptr, "a"),
                           hc_module_save(module, nullptr),
                           hc_module_device(module, nullptr),
                           hc_module_entry_count(nullptr, &number),
                           hc_module_entry_name(module, 0, nullptr),
                           hc_entry_counts(module, nullptr, &number, &number),
                           hc_entry_counts(module, "main", &number, nullptr),
                           hc_entry_parameter(module, "main", 0, nullptr),
                           hc_call_create(nullptr, "main", &made),
                           hc_call_create(module, "main", nullptr),
                           hc_call_set_array(nullptr, 0, &array),
                           hc_call_set_int(nullptr, 0, 0),
                           hc_call_set_float(nullptr, 0, 0),
                           hc_call_set_threads(nullptr, 1),
                           hc_call_set_device(nullptr, 0),
                           hc_call_set_stream(nullptr, nullptr),
                           hc_call_set_interrupt(nullptr, nullptr, nullptr),
                           hc_call_run(nullptr),
                           hc_call_get_int(call, 3, nullptr),
                           hc_call_get_float(call, 3, nullptr),
                           hc_cuda_device_count(nullptr),
                           hc_cuda_target(0, nullptr),
                           hc_cuda_pointer_device(nullptr, &number),
                           hc_memory_create(HC_CPU, 0, 1, nullptr),
                           hc_array_copy(&array, nullptr, nullptr)})
    EXPECT_EQ(status, HC_ERROR_ARGUMENT);
  EXPECT_EQ(hc_memory_data(nullptr), nullptr);
  hc_memory_release(nullptr);
  hc_call_release(nullptr);
}

TEST(Memory, IsZeroedAlignedAndStaggered) {
  for (size_t size : {0, 1000, 100'000, 3'000'000}) {
    hc_memory *blocks[2];
    uintptr_t offsets[2];
    for (int i = 0; i < 2; ++i) {
      ASSERT_TRUE(succeeds(hc_memory_create(HC_CPU, 0, size, &blocks[i])));
      auto *bytes = static_cast<char *>(hc_memory_data(blocks[i]));
      EXPECT_TRUE(std::string(bytes, size) == std::string(size, 0));
      offsets[i] = reinterpret_cast<uintptr_t>(bytes) % 4096;
      EXPECT_EQ(offsets[i] % 256, 0U);
    }
    EXPECT_TRUE(size < 3'000'000 || offsets[0] != offsets[1]);
    for (hc_memory *block : blocks)
      hc_memory_release(block);
  }
  hc_memory *huge = nullptr;
  EXPECT_TRUE(fails(hc_memory_create(HC_CPU, 0, SIZE_MAX, &huge),
                    HC_ERROR_MEMORY, "cannot allocate"));
}

namespace {
/// A 3 x 3 x 3 view of a 6 x 6 x 6 grid, in elements.
struct View {
  int64_t first;
  Shape strides;

  hc_array of(const Grid &grid) const {
    hc_array array = grid.array;
    array.data = static_cast<uint64_t *>(array.data) + first;
    for (int i = 0; i < 3; ++i) {
      array.extents[i] = 3;
      array.strides[i] = 8 * strides[i];
    }
    return array;
  }
  int64_t at(int n) const {
    return first + n % 3 * strides[0] + n / 3 % 3 * strides[1] +
           n / 9 * strides[2];
  }
};
} // namespace

TEST(Memory, CopiesBetweenAnyViewsOnAnyDevices) {
  const View views[] = {{0, {1, 3, 9}},    {7, {1, 6, 36}},
                        {1, {36, 6, 1}},   {215, {-2, -6, -72}},
                        {12, {2, -6, 36}}, {5, {0, 1, 0}}};
  for (Target toDevice : {Target::Cpu, Target::Cuda})
    for (int source = 0; source < 3; ++source)
      for (const View &to : views)
        for (const View &from : views) {
          if (to.strides[0] == 0)
            continue;
          Grid target(toDevice, {6, 6, 6}, 1);
          Grid other(source ? Target::Cuda : Target::Cpu, {6, 6, 6}, 2);
          const Grid &origin = source == 2 ? target : other;
          Values expected = target.values(), given = origin.values();
          for (int n = 0; n < 27; ++n)
            expected[to.at(n)] = given[from.at(n)];
          hc_array a = to.of(target), b = from.of(origin);
          ASSERT_TRUE(succeeds(hc_array_copy(&a, &b, nullptr)));
          ASSERT_EQ(target.values(), expected);
        }
}

TEST(Memory, CopiesNeedOneTypeAndShape) {
  Grid a(Target::Cpu, {2, 2, 2}), b(Target::Cpu, {2, 2, 1});
  EXPECT_TRUE(refused(hc_array_copy(&a.array, &b.array, nullptr),
                      "shape (2, 2, 1) to one of shape (2, 2, 2)"));
  b.array.type = HC_FLOAT64;
  EXPECT_TRUE(refused(hc_array_copy(&a.array, &b.array, nullptr), "float64"));
  a.array.read_only = 1;
  EXPECT_TRUE(refused(hc_array_copy(&a.array, &a.array, nullptr), "read-only"));
}
