// Reads the text of a program.
#ifndef HALOCLINE_COMPILER_PARSER_H
#define HALOCLINE_COMPILER_PARSER_H

#include "Compiler/Compile.h"
#include "mlir/IR/BuiltinOps.h"

namespace halocline {

/// Parses and verifies `source` in a fresh context, and leaves every dialect of
/// the pipelines registered there. Null after a diagnostic.
mlir::OwningOpRef<mlir::ModuleOp> parse(const Source &source,
                                        mlir::MLIRContext &context);

} // namespace halocline

#endif // HALOCLINE_COMPILER_PARSER_H
