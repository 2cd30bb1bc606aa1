// Loads PTX and launches its kernels.

#include "Driver/Entries.h"
#include "Ptx/Parser.h"

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <fstream>

namespace halocline::emulator {
namespace {

/// Leaves a copy for `ptxas`, named by its content.
void keepText(std::string_view text) {
  const char *folder = std::getenv("HALOCLINE_EMULATOR_PTX_DIR");
  if (folder && *folder)
    std::ofstream(concat(folder, "/", std::hex,
                         std::hash<std::string_view>()(text), ".ptx"))
        << text;
}

void load(Handle *handle, const char *text) {
  Driver &state = driver();
  Module module;
  module.context = state.current().handle;
  if (!text)
    fail(Status::InvalidValue, "the image is null");
  auto place = [&](std::string_view, Space space,
                   const std::vector<std::uint8_t> &bytes) {
    Allocation &table = state.memory.allocate(space == Space::Constant
                                                  ? Allocation::Kind::Constant
                                                  : Allocation::Kind::Global,
                                              bytes.size(), module.context);
    std::memcpy(table.data(table.base, table.size), bytes.data(), table.size);
    return module.tables.emplace_back(table.base);
  };
  try {
    module.program = parsePtx(text, place);
    // CUDA 12.x reads PTX 8.x, and 13.x reads 9.x.
    int newest = (state.version / 1000 - 4) * 10 + state.version % 1000 / 10;
    if (static_cast<int>(module.program.version) > newest)
      fail(Status::UnsupportedPtxVersion, "the PTX is newer than the driver");
    if (static_cast<int>(module.program.target) > state.capability)
      fail(Status::InvalidPtx, "PTX for sm_", module.program.target,
           " cannot run on sm_", state.capability);
  } catch (const Failure &) {
    for (std::uint64_t table : module.tables)
      state.memory.free(table);
    throw;
  }
  keepText(text);
  out(handle) = state.modules.add(std::move(module));
}

void loadWithOptions(Handle *handle, const char *text, unsigned count,
                     const int *options, void **values) {
  constexpr int errorLog = 5, errorLogSize = 6;
  try {
    load(handle, text);
  } catch (const Failure &failure) {
    std::map<int, void *> given;
    for (unsigned index = 0; index < count; ++index)
      given[options[index]] = values[index];
    if (given[errorLog])
      std::snprintf(static_cast<char *>(given[errorLog]),
                    reinterpret_cast<std::uintptr_t>(given[errorLogSize]), "%s",
                    failure.what());
    throw;
  }
}

void unload(Handle handle) {
  Driver &state = driver();
  state.current();
  const Module &module = *state.modules.get(handle);
  state.drain(module.context);
  for (std::uint64_t table : module.tables)
    state.memory.free(table);
  for (const auto &[name, function] : module.functions)
    state.functions.remove(function);
  state.modules.remove(handle);
}

void getFunction(Handle *function, Handle handle, const char *name) {
  driver().current();
  const auto &module = driver().modules.get(handle);
  for (const Kernel &kernel : module->program.kernels) {
    if (kernel.name == name) {
      Handle &known = module->functions[name];
      known = known ? known : driver().functions.add({module, &kernel});
      out(function) = known;
      return;
    }
  }
  fail(Status::NotFound, "the module has no kernel '", name, "'");
}

void checkShape(const Launch &launch) {
  const Kernel &kernel = launch.kernel;
  for (unsigned axis = 0; axis < 3; ++axis) {
    if (launch.grid[axis] == 0 || launch.grid[axis] > maxGrid[axis])
      fail(Status::InvalidValue, "the grid has ", launch.grid[axis],
           " blocks in ", "xyz"[axis], "; it must have 1 to ", maxGrid[axis]);
    if (launch.block[axis] == 0 || launch.block[axis] > maxBlock[axis])
      fail(Status::InvalidValue, "the block has ", launch.block[axis],
           " threads in ", "xyz"[axis], "; it must have 1 to ", maxBlock[axis]);
  }
  unsigned threads = launch.block[0] * launch.block[1] * launch.block[2];
  if (threads > kernel.maxThreads)
    fail(Status::InvalidValue, "the block has ", threads, " threads; '",
         kernel.name, "' allows ", kernel.maxThreads);
  if (kernel.requiredBlock[0] != 0 && kernel.requiredBlock != launch.block)
    fail(Status::InvalidValue, "the block differs from the .reqntid of '",
         kernel.name, "'");
  std::uint64_t shared =
      kernel.bytesIn(Space::Shared) + launch.dynamicSharedBytes;
  if (shared > maxSharedBytes)
    fail(Status::InvalidValue, "the block needs ", shared,
         " bytes of shared memory; the limit is ", maxSharedBytes);
}

/// Takes parameters from one pointer each, or else from the buffer in `extra`.
std::vector<std::uint8_t> gatherParameters(const Kernel &kernel,
                                           void **pointers, void **extra) {
  std::vector<std::uint8_t> bytes(kernel.parameterBytes);
  if (bytes.empty())
    return bytes;
  if ((pointers == nullptr) == (extra == nullptr))
    fail(Status::InvalidValue, "parameters must be given in exactly one way");
  if (pointers) {
    for (const Parameter &parameter : kernel.parameters)
      std::memcpy(&bytes[parameter.offset], *pointers++, parameter.size);
    return bytes;
  }
  constexpr std::uintptr_t bufferKey = 1, sizeKey = 2;
  std::map<std::uintptr_t, void *> given;
  for (; *extra; extra += 2)
    given[reinterpret_cast<std::uintptr_t>(extra[0])] = extra[1];
  if (!given[bufferKey] || !given[sizeKey] ||
      *static_cast<std::size_t *>(given[sizeKey]) != bytes.size())
    fail(Status::InvalidValue, "'", kernel.name, "' takes a buffer of ",
         bytes.size(), " bytes");
  std::memcpy(bytes.data(), given[bufferKey], bytes.size());
  return bytes;
}

/// A `CUDA_KERNEL_NODE_PARAMS`.
struct KernelCall {
  Handle function;
  unsigned grid[3], block[3], sharedBytes;
  void **pointers, **extra;
};

Work prepare(const KernelCall &call) {
  Driver &state = driver();
  Handle context = state.current().handle, handle = call.function;
  auto function = state.functions.get(handle);
  if (function->module->context != context)
    fail(Status::InvalidHandle, "the kernel is not of the current context");
  Launch launch = {
      *function->kernel,
      {call.grid[0], call.grid[1], call.grid[2]},
      {call.block[0], call.block[1], call.block[2]},
      call.sharedBytes,
      gatherParameters(*function->kernel, call.pointers, call.extra),
      context};
  checkShape(launch);
  return [&state, handle, function, launch = std::move(launch)] {
    // A graph can outlive the module that its kernel is from.
    state.functions.get(handle);
    std::uint64_t blocks =
        std::uint64_t{launch.grid[0]} * launch.grid[1] * launch.grid[2];
    ++state.shapes[{launch.kernel.name, blocks,
                    launch.block[0] * launch.block[1] * launch.block[2]}];
    execute(launch, state.memory, state.options, state.counts);
  };
}

void launchKernel(Handle handle, unsigned gridX, unsigned gridY, unsigned gridZ,
                  unsigned blockX, unsigned blockY, unsigned blockZ,
                  unsigned sharedBytes, Handle streamHandle, void **pointers,
                  void **extra) {
  Handle context = driver().current().handle;
  auto stream = driver().stream(streamHandle);
  if (stream->context != context)
    fail(Status::InvalidHandle, "the stream is not of the current context");
  driver().submit(stream, prepare({handle,
                                   {gridX, gridY, gridZ},
                                   {blockX, blockY, blockZ},
                                   sharedBytes,
                                   pointers,
                                   extra}));
}

void addKernelNode(Handle *node, Handle graph, const Handle *after,
                   std::size_t count, const KernelCall *call) {
  driver().graphs.get(graph)->append(node, after, count, prepare(*call),
                                     /*isKernel=*/true);
}

/// Launches that are queued already have copies of their own.
void setKernelNode(Handle handle, Handle node, const KernelCall *call) {
  Graph &instance = *driver().instances.get(handle);
  auto found =
      std::find(instance.kernels.begin(), instance.kernels.end(), node);
  if (node == 0 || found == instance.kernels.end() ||
      !driver().graphs.live.count(instance.source))
    fail(Status::InvalidValue,
         "the node is no kernel of a live graph that was instantiated as this");
  instance.work[found - instance.kernels.begin()] = prepare(*call);
}

} // namespace

void addModuleEntries(EntryTable &table) {
  table.add<load>("cuModuleLoadData");
  table.add<loadWithOptions>("cuModuleLoadDataEx");
  table.add<unload>("cuModuleUnload");
  table.add<getFunction>("cuModuleGetFunction");
  table.add<launchKernel>("cuLaunchKernel");
  table.add<addKernelNode>("cuGraphAddKernelNode");
  table.add<setKernelNode>("cuGraphExecKernelNodeSetParams");
}

} // namespace halocline::emulator
