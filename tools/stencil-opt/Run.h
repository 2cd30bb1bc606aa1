// stencil-opt --run: runs one function of a program on .npy files and numbers.
#ifndef HALOCLINE_STENCIL_OPT_RUN_H
#define HALOCLINE_STENCIL_OPT_RUN_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/Support/Error.h"

namespace halocline {

/// Runs an entry of the module that is saved in `bytes`, and prints its
/// results. Each of `arguments` is a file or a number. The fields that the
/// entry writes are saved in `folder`, unless that is "-".
llvm::Error runOnFiles(llvm::StringRef bytes, const std::string &function,
                       llvm::ArrayRef<std::string> arguments,
                       llvm::StringRef folder);

} // namespace halocline

#endif // HALOCLINE_STENCIL_OPT_RUN_H
