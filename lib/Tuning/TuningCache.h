// Tunes a program once for each machine and class of size.

#ifndef HALOCLINE_TUNING_TUNINGCACHE_H
#define HALOCLINE_TUNING_TUNINGCACHE_H

#include "Compiler/Compile.h"
#include "Runtime/Tuner.h"

namespace halocline::tuning {

/// Remembers its choices, in memory and in the disk cache. It copies `source`.
std::shared_ptr<Tuner> createTuner(const Source &source,
                                   const Options &options);

} // namespace halocline::tuning

#endif // HALOCLINE_TUNING_TUNINGCACHE_H
