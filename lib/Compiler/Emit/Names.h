// Makes identifiers for C and Fortran out of any names.
#ifndef HALOCLINE_COMPILER_EMIT_NAMES_H
#define HALOCLINE_COMPILER_EMIT_NAMES_H

#include "Compiler/Emit/Emit.h"
#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/StringSet.h"

namespace halocline {

/// Hands out identifiers that differ from each other even if case is ignored.
/// They start with a letter, hold only ASCII letters, digits and underscores,
/// leave room for a suffix within Fortran's 63 characters, and never start
/// with the library's "hc_".
class Scope {
public:
  void reserve(llvm::ArrayRef<llvm::StringRef> identifiers);

  /// An identifier as like `name` as it can be: "state.u" gives "state_u", and
  /// a Greek eta "u03b7". It is also taken with `suffix` appended.
  std::string declare(llvm::StringRef name, llvm::StringRef suffix = "");

  /// The same for an `identifier` that `declare` gave, with `suffix` appended.
  std::string extend(llvm::StringRef identifier, llvm::StringRef suffix);

private:
  std::string choose(const std::string &stem, llvm::StringRef suffix);

  llvm::StringSet<> taken;
};

/// The start of the names that belong to all of a module's wrappers.
std::string stemOf(const Module &module, const Naming &naming);

/// The element type of an entry's result.
inline ElementType resultType(const Entry &entry, size_t result) {
  return entry.scratch[entry.results[result] - entry.parameters.size()].type;
}

inline bool isFloat(ElementType type) {
  return type == ElementType::F32 || type == ElementType::F64;
}

/// The constant of halocline.h for the device that `module` runs on.
inline const char *deviceConstant(const Module &module) {
  static constexpr const char *kNames[] = {"HC_CPU", "HC_CUDA", "HC_OPENCL"};
  return kNames[static_cast<int>(module.target)];
}

/// Whether a wrapper that takes the interior's bounds needs the indices of this
/// argument's array.
bool hasBounds(const Parameter &parameter);

/// What a wrapper's comment says of a field, such as "1+nx+1 by 64".
std::string describeField(const Parameter &field);

} // namespace halocline

#endif // HALOCLINE_COMPILER_EMIT_NAMES_H
