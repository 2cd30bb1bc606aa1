// Runs a plan on the host's threads.

#ifndef HALOCLINE_RUNTIME_CPU_CPUEXECUTOR_H
#define HALOCLINE_RUNTIME_CPU_CPUEXECUTOR_H

#include "Runtime/Cpu/CpuCode.h"

namespace halocline::cpu {

/// `functions` has an entry for each kernel of the module.
std::unique_ptr<Executor> createCpuExecutor(const Frame &frame,
                                            const KernelFunction *functions);

} // namespace halocline::cpu

#endif // HALOCLINE_RUNTIME_CPU_CPUEXECUTOR_H
