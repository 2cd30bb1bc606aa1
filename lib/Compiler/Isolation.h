// Shields the host process from what LLVM does when it works or fails.
#ifndef HALOCLINE_COMPILER_ISOLATION_H
#define HALOCLINE_COMPILER_ISOLATION_H

#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/Support/Error.h"

namespace halocline {

/// Runs `work` on a thread with `stackBytes` of stack and the default
/// floating-point environment. A fatal LLVM error, a failed assertion or a
/// failed allocation is returned, at the price of the memory that `work` held.
///
/// LLVM and lld keep global state, so calls take turns, and a fork waits for
/// the one in progress.
llvm::Error runIsolated(size_t stackBytes,
                        llvm::function_ref<llvm::Error()> work);

/// From within runIsolated: runs `work(0)` to `work(count - 1)` under the same
/// shield, on as many threads as the affinity mask allows. Returns one of the
/// errors, if there are any.
llvm::Error forEachIsolated(size_t count,
                            llvm::function_ref<llvm::Error(size_t)> work);

/// From within runIsolated: gives `write` a pipe, and returns all that it has
/// written there.
llvm::Expected<std::string>
readFromPipe(llvm::function_ref<llvm::Error(int)> write);

} // namespace halocline

#endif // HALOCLINE_COMPILER_ISOLATION_H
