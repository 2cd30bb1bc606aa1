// The dialects that the compiler reads and writes.
#ifndef HALOCLINE_COMPILER_DIALECTS_H
#define HALOCLINE_COMPILER_DIALECTS_H

namespace mlir {
class DialectRegistry;
} // namespace mlir

namespace halocline {

/// Adds every dialect of the pipelines, and their translations to LLVM IR.
void registerDialects(mlir::DialectRegistry &registry);

} // namespace halocline

#endif // HALOCLINE_COMPILER_DIALECTS_H
