// Turns a module into the bytes of its file, and back.

#ifndef HALOCLINE_MODULE_FORMAT_H
#define HALOCLINE_MODULE_FORMAT_H

#include "Module/Module.h"

#include <string_view>

namespace halocline {

inline constexpr uint32_t kFormatVersion = 6;
/// The bytes before the body: signature, version, size and checksum.
inline constexpr size_t kHeaderBytes = 24;

std::string writeModule(const Module &module);

/// Throws an Error unless `bytes` are a whole, undamaged and valid module.
Module readModule(std::string_view bytes);

/// Puts a header before `body`.
std::string sealModule(std::string_view body);

/// The size of the file that starts with `header`. Throws an Error if that is
/// no module, or one of another version.
uint64_t moduleSize(std::string_view header);

/// Throws an Error unless every index, count and kind that the runtime follows
/// without looking is in range.
void validateModule(const Module &module);

} // namespace halocline

#endif // HALOCLINE_MODULE_FORMAT_H
