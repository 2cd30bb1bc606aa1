// Adds kernels to a program, and shares the equal ones.

#ifndef HALOCLINE_TRANSFORMS_FILLS_KERNELLIBRARY_H
#define HALOCLINE_TRANSFORMS_FILLS_KERNELLIBRARY_H

#include "dialect/Stencil.h"
#include "mlir/IR/BuiltinOps.h"

namespace halocline {

/// A model fills and exchanges the same kinds of field again and again, and one
/// kernel serves each kind.
class KernelLibrary {
public:
  /// Creates the program's `module @kernels` if it has none.
  explicit KernelLibrary(mlir::ModuleOp program)
      : symbols(kernelsOf(program)) {}

  stencil::KernelOp find(llvm::StringRef name) const {
    return symbols.lookup<stencil::KernelOp>(name);
  }

  /// Takes a kernel that is in no block, and returns the name to launch.
  mlir::StringAttr add(stencil::KernelOp kernel) {
    for (stencil::KernelOp earlier : added) {
      if (mlir::OperationEquivalence::isRegionEquivalentTo(
              &earlier.getRegion(), &kernel.getRegion(),
              mlir::OperationEquivalence::IgnoreLocations)) {
        kernel.erase();
        return earlier.getSymNameAttr();
      }
    }
    added.push_back(kernel);
    return symbols.insert(kernel);
  }

private:
  static mlir::ModuleOp kernelsOf(mlir::ModuleOp program) {
    auto kernels =
        program.lookupSymbol<mlir::ModuleOp>(stencil::kKernelsModule);
    if (!kernels) {
      kernels =
          mlir::ModuleOp::create(program.getLoc(), stencil::kKernelsModule);
      program.push_back(kernels);
    }
    return kernels;
  }

  mlir::SymbolTable symbols;
  llvm::SmallVector<stencil::KernelOp> added;
};

} // namespace halocline

#endif // HALOCLINE_TRANSFORMS_FILLS_KERNELLIBRARY_H
