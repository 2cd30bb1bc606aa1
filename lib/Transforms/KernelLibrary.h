// Adds kernels to a program, and shares the equal ones.

#ifndef HALOCLINE_TRANSFORMS_KERNELLIBRARY_H
#define HALOCLINE_TRANSFORMS_KERNELLIBRARY_H

#include "dialect/Queries.h"
#include "mlir/IR/BuiltinOps.h"

namespace halocline {

/// The program's `module @kernels`, made if it has none. A function of that
/// name gives up its symbol, and keeps the name as its `stencil.entry`.
inline mlir::ModuleOp kernelsOf(mlir::ModuleOp program) {
  mlir::SymbolTable symbols(program);
  mlir::Operation *holder = symbols.lookup(stencil::kKernelsModule);
  if (auto kernels = mlir::dyn_cast_if_present<mlir::ModuleOp>(holder))
    return kernels;
  if (holder) {
    holder->setAttr(stencil::kEntryAttr,
                    mlir::SymbolTable::getSymbolName(holder));
    (void)symbols.renameToUnique(holder, {});
  }
  auto kernels =
      mlir::ModuleOp::create(program.getLoc(), stencil::kKernelsModule);
  program.push_back(kernels);
  return kernels;
}

/// A model fills and exchanges the same kinds of field again and again, and one
/// kernel serves each kind.
class KernelLibrary {
public:
  explicit KernelLibrary(mlir::ModuleOp program)
      : symbols(kernelsOf(program)) {}

  stencil::KernelOp find(llvm::StringRef name) const {
    return symbols.lookup<stencil::KernelOp>(name);
  }

  /// Takes a kernel that is in no block, and returns the name to launch.
  mlir::StringAttr add(stencil::KernelOp kernel) {
    for (stencil::KernelOp earlier : added) {
      if (attributesOf(earlier) == attributesOf(kernel) &&
          mlir::OperationEquivalence::isRegionEquivalentTo(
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
  /// All but the name.
  static mlir::NamedAttrList attributesOf(stencil::KernelOp kernel) {
    mlir::NamedAttrList attributes(kernel->getAttrDictionary());
    attributes.erase(kernel.getSymNameAttrName());
    return attributes;
  }

  mlir::SymbolTable symbols;
  llvm::SmallVector<stencil::KernelOp> added;
};

} // namespace halocline

#endif // HALOCLINE_TRANSFORMS_KERNELLIBRARY_H
