// Turns a fuzzer's bytes into the text of a well-typed stencil program.

#ifndef HALOCLINE_TEST_FUZZ_PROGRAMWRITER_H
#define HALOCLINE_TEST_FUZZ_PROGRAMWRITER_H

#include <fuzzer/FuzzedDataProvider.h>
#include <string>

namespace halocline::test {

/// The program parses and verifies, so that it reaches the checks. Most pass
/// those too; the rest have wild offsets, bounds, sizes or locations.
std::string writeProgram(FuzzedDataProvider &bytes);

} // namespace halocline::test

#endif // HALOCLINE_TEST_FUZZ_PROGRAMWRITER_H
