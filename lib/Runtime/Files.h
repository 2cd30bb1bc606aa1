// Reads and writes module files, and owns file descriptors.

#ifndef HALOCLINE_RUNTIME_FILES_H
#define HALOCLINE_RUNTIME_FILES_H

#include "Module/Module.h"

#include <string_view>

namespace halocline {

class File {
public:
  /// Takes what `open` or its like has just returned. Every failure, that one
  /// too, throws an error that starts with `failure`.
  File(int descriptor, const std::string &failure);
  File(const File &) = delete;
  File &operator=(const File &) = delete;
  ~File();

  /// Throws with the text of `errno` if `result` is negative.
  int64_t check(int64_t result) const;
  /// Appends to `bytes` until it holds `size` or the file ends.
  void readUpTo(std::string &bytes, uint64_t size) const;
  void write(std::string_view bytes) const;

  const int descriptor;

private:
  const std::string &failure;
};

Module loadModule(const std::string &path);
/// Replaces `path` at one stroke, so that no reader sees part of a module.
void saveModule(const Module &module, const std::string &path);

} // namespace halocline

#endif // HALOCLINE_RUNTIME_FILES_H
