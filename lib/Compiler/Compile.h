// The compiler's one entry: from the text of a program to any of its forms.
#ifndef HALOCLINE_COMPILER_COMPILE_H
#define HALOCLINE_COMPILER_COMPILE_H

#include "Compiler/Options.h"

namespace halocline {

struct Source {
  llvm::StringRef text;
  /// The file name for text that has no locations of its own.
  llvm::StringRef name;
  /// Whether the text may hold plans and kernels, which are taken on trust.
  bool maySchedule = false;
  /// Unless it is null, this gains a line for each warning about the text.
  std::string *warnings = nullptr;
  /// These entries join the `stencil.tuning` of the
  /// named function, or without a name of every function.
  llvm::StringRef tuning = "", tunedFunction = "";
  /// The functions that are to get `stencil.adjoint` and `stencil.tangent`. The
  /// cache does not know of these.
  llvm::ArrayRef<std::string> adjoints = {}, tangents = {};
  /// Unless it is empty, this replaces the program's `stencil.library`.
  llvm::StringRef library = "";
};

enum class Form {
  Ptx,
  /// A binary.
  Spirv,
  LLVM,
  Assembly,
  /// The bytes of a saved module.
  Module,
  /// A saved module inside an object file, for the two kinds of wrapper.
  Object,
  Header,
  Fortran,
  Report
};

/// Compiles without printing, and without ending the process. An error's
/// message starts with the user's "file:line:column: " where there is one.
llvm::Expected<std::string> compile(const Source &source,
                                    const Options &options, Form form);

/// As `compile`, through the disk cache, which keeps the code of each kernel,
/// and the whole output unless it has warnings.
llvm::Expected<std::string> compileCached(const Source &source,
                                          const Options &options, Form form);

} // namespace halocline

#endif // HALOCLINE_COMPILER_COMPILE_H
