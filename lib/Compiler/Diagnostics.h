// Turns MLIR's locations and diagnostics into the messages that users read.
#ifndef HALOCLINE_COMPILER_DIAGNOSTICS_H
#define HALOCLINE_COMPILER_DIAGNOSTICS_H

#include "mlir/IR/Diagnostics.h"
#include "llvm/Support/Error.h"

namespace halocline {

/// "file:line:column", or nothing if `location` holds none.
std::string describeLocation(mlir::Location location);

/// "file:line:column: ", or nothing if `location` holds none.
std::string messagePrefix(mlir::Location location);

/// While it lives, it gathers a context's errors, and nothing is printed.
class ErrorCollector {
public:
  /// Warnings are added to `warnings`, one a line, unless that is null.
  explicit ErrorCollector(mlir::MLIRContext &context,
                          std::string *warnings = nullptr);

  /// The errors so far, one a line, each followed by its notes.
  llvm::Error take();

private:
  mlir::ScopedDiagnosticHandler handler;
  std::string messages;
  unsigned count = 0;
};

} // namespace halocline

#endif // HALOCLINE_COMPILER_DIAGNOSTICS_H
