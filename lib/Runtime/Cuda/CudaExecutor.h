// Runs a plan on a CUDA stream.

#ifndef HALOCLINE_RUNTIME_CUDA_CUDAEXECUTOR_H
#define HALOCLINE_RUNTIME_CUDA_CUDAEXECUTOR_H

#include "Runtime/Cuda/CudaCode.h"

namespace halocline::cuda {

std::unique_ptr<Executor> createCudaExecutor(const Frame &frame,
                                             CudaCode &code);

} // namespace halocline::cuda

#endif // HALOCLINE_RUNTIME_CUDA_CUDAEXECUTOR_H
