// Writes down what the checks have established, for the passes that follow.

#ifndef HALOCLINE_TRANSFORMS_SCHEDULE_PROMISES_H
#define HALOCLINE_TRANSFORMS_SCHEDULE_PROMISES_H

#include "Transforms/Analysis/Facts.h"
#include "Transforms/Analysis/SymEmitter.h"

namespace halocline::stencil {

/// The `stencil.alike` and `stencil.inside` operations of a program. They are
/// gathered while the program is as `facts` knows it, and written later.
class Promises {
public:
  explicit Promises(Facts &facts);
  void write(SymEmitter &emitter);

private:
  struct Inside {
    mlir::Value field;
    Box box;
    Conditions conditions;
  };
  void addTested(mlir::Value field, llvm::ArrayRef<const Demand *> demands,
                 const Box &storage);

  mlir::Location loc;
  std::map<std::pair<int, unsigned>, llvm::SmallVector<Sym>> grids;
  std::vector<Inside> insides;
};

} // namespace halocline::stencil

#endif // HALOCLINE_TRANSFORMS_SCHEDULE_PROMISES_H
