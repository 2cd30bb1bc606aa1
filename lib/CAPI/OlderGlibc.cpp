// Supplies the one function for which Debian's LLVM would need glibc 2.36, so
// that the library also loads on hosts with 2.35, such as Ubuntu 22.04.

#include <cstdint>
#include <random>

/// LLVM names its temporary files with this. exports.map keeps it private.
extern "C" uint32_t arc4random() noexcept { return std::random_device()(); }
