// Lists the OpenCL devices, asks them for their limits, and refuses those that
// lack what our kernels need.

#include "Runtime/OpenCl/Devices.h"

#include "Module/Error.h"

#include <algorithm>
#include <deque>

using namespace halocline;
using namespace halocline::opencl;

/// A driver that is too old for a question has none of what it asks about.
template <typename T>
static T ask(cl_device_id device, cl_uint question) {
  T answer = {};
  if (api().clGetDeviceInfo.unchecked(device, question, sizeof answer, &answer,
                                      nullptr))
    return {};
  return answer;
}

/// For an answer whose length the driver chooses.
template <typename T>
static std::vector<T> askList(cl_device_id device, cl_uint question) {
  size_t size = 0;
  if (api().clGetDeviceInfo.unchecked(device, question, 0, nullptr, &size) ||
      size < sizeof(T))
    return {};
  std::vector<T> list(size / sizeof(T));
  api().clGetDeviceInfo(device, question, list.size() * sizeof(T), list.data(),
                        nullptr);
  return list;
}

static std::string askText(cl_device_id device, cl_uint question) {
  std::vector<char> text = askList<char>(device, question);
  return {text.begin(), std::find(text.begin(), text.end(), '\0')};
}

static bool listsWord(cl_device_id device, cl_uint question,
                      const std::string &word) {
  return (" " + askText(device, question) + " ").find(" " + word + " ") !=
         std::string::npos;
}

static void describeLimits(OpenDevice &device) {
  auto bytes = [&](cl_uint question) {
    return static_cast<int64_t>(
        std::min<uint64_t>(ask<uint64_t>(device.id, question), INT64_MAX));
  };
  device.name = askText(device.id, CL_DEVICE_NAME);
  device.computeUnits = ask<cl_uint>(device.id, CL_DEVICE_MAX_COMPUTE_UNITS);
  device.mostThreads = ask<int64_t>(device.id, CL_DEVICE_MAX_WORK_GROUP_SIZE);
  // A device may have more dimensions than three.
  auto along = askList<int64_t>(device.id, CL_DEVICE_MAX_WORK_ITEM_SIZES);
  along.resize(kNumAxes, 1);
  std::copy(along.begin(), along.end(), device.mostThreadsAlong.begin());
  device.memory = bytes(CL_DEVICE_GLOBAL_MEM_SIZE);
  device.largestAllocation = bytes(CL_DEVICE_MAX_MEM_ALLOC_SIZE);
  device.sharedMemory = bytes(CL_DEVICE_LOCAL_MEM_SIZE);
}

static std::deque<OpenDevice> findDevices() {
  // The loader calls it a failure to find nothing.
  cl_uint count = 0;
  if (api().clGetPlatformIDs.unchecked(0, nullptr, &count) || count == 0)
    fail(Fault::Device,
         {"the OpenCL loader finds no driver; install one, or name the folder "
          "of its .icd file in OCL_ICD_VENDORS"});
  std::vector<cl_platform_id> platforms(count);
  api().clGetPlatformIDs(count, platforms.data(), nullptr);
  std::deque<OpenDevice> devices;
  for (cl_platform_id platform : platforms) {
    if (api().clGetDeviceIDs.unchecked(platform, CL_DEVICE_TYPE_ALL, 0, nullptr,
                                       &count) ||
        count == 0)
      continue;
    std::vector<cl_device_id> ids(count);
    api().clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, count, ids.data(),
                         nullptr);
    for (cl_device_id id : ids) {
      OpenDevice &device = devices.emplace_back();
      device.ordinal = static_cast<int>(devices.size()) - 1;
      device.id = id;
      describeLimits(device);
    }
  }
  if (devices.empty())
    fail(Fault::Device, {"the OpenCL drivers find no device"});
  return devices;
}

static std::deque<OpenDevice> &allDevices() {
  // This throws in a forked child, where the list would be of no use.
  api();
  static auto &devices = *new std::deque<OpenDevice>(findDevices());
  return devices;
}

/// What the device lacks to run any kernel of ours, or null.
static const char *findBasicLack(const OpenDevice &device) {
  if (!listsWord(device.id, CL_DEVICE_IL_VERSION, "SPIR-V_1.2"))
    return "SPIR-V 1.2, in which the kernels are written";
  if (ask<cl_uint>(device.id, CL_DEVICE_ADDRESS_BITS) != 64)
    return "64-bit addresses";
  if (!(ask<cl_bitfield>(device.id, CL_DEVICE_SVM_CAPABILITIES) &
        CL_DEVICE_SVM_COARSE_GRAIN_BUFFER))
    return "shared virtual memory, in which fields are kept";
  return nullptr;
}

/// `feature` in words if the device lacks it, or else null.
static const char *findLack(cl_device_id device, const std::string &feature) {
  auto single = ask<cl_bitfield>(device, CL_DEVICE_SINGLE_FP_CONFIG);
  if (feature == spirv_features::kFloat64)
    return ask<cl_bitfield>(device, CL_DEVICE_DOUBLE_FP_CONFIG) ? nullptr
                                                                : "float64";
  if (feature == spirv_features::kRounding32)
    return single & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT
               ? nullptr
               : "correctly rounded float32 division and square roots";
  if (feature == spirv_features::kSubnormals32)
    return single & CL_FP_DENORM ? nullptr : "subnormal float32 numbers";
  if (feature == spirv_features::kAtomics64)
    return listsWord(device, CL_DEVICE_EXTENSIONS,
                     "cl_khr_int64_base_atomics") &&
                   listsWord(device, CL_DEVICE_EXTENSIONS,
                             "cl_khr_int64_extended_atomics")
               ? nullptr
               : "atomic operations on 64-bit integers";
  fail(Fault::Module, {"the module needs the unknown feature '", feature, "'"});
}

std::string OpenDevice::describe() const {
  return concat({"OpenCL device ", ordinal, " (", name, ")"});
}

void OpenDevice::require(const std::vector<std::string> &features,
                         std::string_view user) const {
  for (const std::string &feature : features) {
    const char *lack = findLack(id, feature);
    if (!lack)
      continue;
    bool isForStrict = feature == spirv_features::kRounding32 ||
                       feature == spirv_features::kSubnormals32;
    fail(Fault::Device,
         {user, " needs ", lack, isForStrict ? " for strict arithmetic" : "",
          ", which ", describe(), " lacks"});
  }
}

void OpenDevice::clear(uintptr_t address, size_t bytes) const {
  const char zero = 0;
  if (bytes > 0)
    api().clEnqueueSVMMemFill(queue, reinterpret_cast<void *>(address), &zero,
                              1, bytes, 0, nullptr, nullptr);
}

void OpenDevice::copy(uintptr_t to, uintptr_t from, size_t bytes) const {
  if (bytes > 0)
    api().clEnqueueSVMMemcpy(
        queue, /*blocking=*/false, reinterpret_cast<void *>(to),
        reinterpret_cast<const void *>(from), bytes, 0, nullptr, nullptr);
}

int opencl::countDevices() { return static_cast<int>(allDevices().size()); }

static std::string listOthers(int ordinal) {
  std::string text;
  for (const OpenDevice &other : allDevices())
    if (other.ordinal != ordinal && !findBasicLack(other))
      text += (text.empty() ? "; you can use " : " or ") + other.describe();
  return text;
}

const OpenDevice &opencl::openDevice(int ordinal) {
  if (ordinal < 0 || ordinal >= countDevices())
    fail(Fault::Device,
         {"there is no OpenCL device ", ordinal, listOthers(ordinal)});
  OpenDevice &device = allDevices()[ordinal];
  static std::mutex mutex;
  std::lock_guard lock(mutex);
  if (device.queue)
    return device;
  if (const char *lack = findBasicLack(device))
    fail(Fault::Device,
         {device.describe(), " lacks ", lack, listOthers(ordinal)});
  if (!device.context)
    device.context =
        api().clCreateContext(nullptr, 1, &device.id, nullptr, nullptr);
  device.queue = api().clCreateCommandQueueWithProperties(device.context,
                                                          device.id, nullptr);
  return device;
}
