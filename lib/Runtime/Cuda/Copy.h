// Copies strided arrays to, from and within a CUDA device.

#ifndef HALOCLINE_RUNTIME_CUDA_COPY_H
#define HALOCLINE_RUNTIME_CUDA_COPY_H

#include "Runtime/Cuda/Context.h"

namespace halocline::cuda {

/// Queues a copy between two arrays of one type and shape that share no memory.
/// It takes few driver calls if their strides ascend in the same order.
void queueCopy(Array to, Array from, CUstream stream);

} // namespace halocline::cuda

#endif // HALOCLINE_RUNTIME_CUDA_COPY_H
