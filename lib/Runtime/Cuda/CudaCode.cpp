// Has the driver compile PTX, and passes on what it says if it cannot.

#include "Runtime/Cuda/CudaCode.h"

#include "Runtime/Cuda/CudaExecutor.h"

#include <cstdio>

using namespace halocline;
using namespace halocline::cuda;

static Owned<CUmodule> loadPtx(const Module &module,
                               const ContextScope &scope) {
  int needed = 0, offered = computeCapability(scope.device);
  if (std::sscanf(module.architecture.c_str(), "sm_%4d", &needed) == 1 &&
      needed > offered)
    fail(Fault::Module, {"the module was compiled for ", module.architecture,
                         ", but CUDA device ", scope.device, " is sm_", offered,
                         "; compile it for that"});

  char log[4096] = {};
  int options[] = {CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
  void *values[] = {log, reinterpret_cast<void *>(sizeof log - 1)};
  CUmodule loaded;
  CUresult result = driver().cuModuleLoadDataEx.unchecked(
      &loaded, module.code.c_str(), 2, options, values);
  if (result == CUDA_ERROR_UNSUPPORTED_PTX_VERSION)
    throwDriverError("cuModuleLoadDataEx", result,
                     concat({"the PTX for ", module.architecture,
                             " is newer than the driver: update the driver, or "
                             "compile for an older target. ",
                             log}));
  if (result)
    throwDriverError("cuModuleLoadDataEx", result, log);
  return {loaded, scope.context};
}

const CUfunction *CudaCode::functionsIn(const ContextScope &scope) {
  if (module.kernels.empty())
    return nullptr;
  std::lock_guard lock(mutex);
  auto found = byContext.find(scope.context.id);
  if (found == byContext.end()) {
    Loaded loaded{loadPtx(module, scope), {}};
    for (const Kernel &kernel : module.kernels)
      driver().cuModuleGetFunction(&loaded.functions.emplace_back(),
                                   loaded.module.get(), kernel.symbol.c_str());
    found = byContext.emplace(scope.context.id, std::move(loaded)).first;
  }
  return found->second.functions.data();
}

std::unique_ptr<Executor> CudaCode::createExecutor(const Frame &frame) {
  return createCudaExecutor(frame, *this);
}
