// The disk cache of compiled modules and kernels.
#ifndef HALOCLINE_COMPILER_CACHE_H
#define HALOCLINE_COMPILER_CACHE_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/StringRef.h"

#include <optional>
#include <string>

namespace halocline {

/// A hash of all the parts, in hexadecimal.
std::string digest(llvm::ArrayRef<llvm::StringRef> parts);

/// The place in the cache for the output of one compilation. The cache only
/// saves time, so nothing here fails: trouble makes a miss.
class CacheEntry {
public:
  /// `inputs` and the build of the compiler must decide the output. Entries on
  /// a `shelf` have a folder, and a limit on their number, of their own.
  explicit CacheEntry(llvm::ArrayRef<llvm::StringRef> inputs,
                      llvm::StringRef shelf = "");

  /// What `write` stored, if it is intact and nobody else could have written
  /// it: it holds native code.
  std::optional<std::string> read() const;

  /// Replaces the entry at once or not at all.
  void write(llvm::StringRef contents) const;

private:
  std::string folder;
  std::string key;
  std::string path;
};

} // namespace halocline

#endif // HALOCLINE_COMPILER_CACHE_H
