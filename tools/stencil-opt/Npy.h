// Reads and writes the .npy files of NumPy.
#ifndef HALOCLINE_STENCIL_OPT_NPY_H
#define HALOCLINE_STENCIL_OPT_NPY_H

#include "Module/Module.h"
#include "llvm/ADT/SmallVector.h"
#include "llvm/Support/Error.h"

namespace halocline {

struct NpyArray {
  ElementType type = ElementType::F64;
  llvm::SmallVector<int64_t, 4> shape;
  /// Whether the first subscript is the fastest, and not the last.
  bool isFortran = false;
  /// The elements, without gaps and in this machine's byte order.
  std::string bytes;
};

/// Takes versions 1 to 3, in either order of subscripts and of bytes. An
/// error's message is the end of a sentence about the file.
llvm::Expected<NpyArray> parseNpy(llvm::StringRef contents);

void printNpy(const NpyArray &array, llvm::raw_ostream &out);

} // namespace halocline

#endif // HALOCLINE_STENCIL_OPT_NPY_H
