// Chooses the field that holds each contents of a reversed program.

#ifndef HALOCLINE_TRANSFORMS_DERIVE_STORAGE_H
#define HALOCLINE_TRANSFORMS_DERIVE_STORAGE_H

#include "Transforms/Derive/Values.h"

namespace halocline::stencil::reverse {

/// Contents that are still needed are never overwritten: what would replace
/// them goes to another local field. The caller's fields are only read.
class Storage {
public:
  Storage(Program &program, ValueWriter &values)
      : program(program), values(values) {}

  mlir::Value fieldOf(Id contents) const { return fields.lookup(contents); }
  /// Whether some field has them now.
  bool holds(Id contents) const {
    return holders.lookup_or(fieldOf(contents), kNoId) == contents;
  }
  /// Notes that `field` now holds `contents`.
  void put(Id contents, mlir::Value field);
  /// Frees the field of `contents`, which are not read again.
  void release(Id contents);
  /// Frees `field`, and gives what it held.
  Id vacate(mlir::Value field);
  /// Holds `field` for `contents` that `vacate` gave, without a new load.
  void reserve(mlir::Value field, Id contents);
  /// Says that no kernel will hold statements from both sides of here.
  void passBarrier() { recent.clear(); }
  /// Says which fields a tape may hold at the start of the present pass, and
  /// gives those that it was last told.
  llvm::SmallVector<mlir::Value> setSaved(llvm::SmallVector<mlir::Value> now) {
    return std::exchange(saved, std::move(now));
  }

  /// A free field, whose cells are undefined.
  mlir::Value allocate(int family);
  /// A field that holds `contents` and may be written: their own, if this is
  /// their last use, or else a copy.
  mlir::Value claim(Id contents, bool isLast);
  /// The field that the store of `action` writes.
  mlir::Value chooseFor(const Action &action, const Run &run);
  void store(mlir::Value value, mlir::Value field, const Box &box);
  /// Brings each contents to its field, by swaps. What is named twice is
  /// copied.
  void settle(llvm::ArrayRef<std::pair<Id, mlir::Value>> homes);

private:
  mlir::Value addLocal(const Family &family);

  Program &program;
  ValueWriter &values;
  llvm::DenseMap<Id, mlir::Value> fields;
  llvm::DenseMap<mlir::Value, Id> holders;
  llvm::DenseMap<int, llvm::SmallVector<mlir::Value>> pools;
  /// The fields that were freed since the last barrier. A store to one could
  /// not share a kernel with its readers.
  llvm::DenseSet<mlir::Value> recent;
  /// The runtime would have to copy these before an update in place.
  llvm::SmallVector<mlir::Value> saved;
};

} // namespace halocline::stencil::reverse

#endif // HALOCLINE_TRANSFORMS_DERIVE_STORAGE_H
