// The Driver API's error codes, and the exception that carries one.

#ifndef HALOCLINE_EMULATOR_FAILURE_H
#define HALOCLINE_EMULATOR_FAILURE_H

#include <cstdint>
#include <sstream>
#include <stdexcept>
#include <string>

namespace halocline::emulator {

enum class Status : std::uint16_t {
  InvalidValue = 1,
  OutOfMemory = 2,
  NotInitialized = 3,
  NoDevice = 100,
  InvalidDevice = 101,
  InvalidContext = 201,
  InvalidPtx = 218,
  UnsupportedPtxVersion = 222,
  InvalidHandle = 400,
  IllegalState = 401,
  NotFound = 500,
  IllegalAddress = 700,
  ContextIsDestroyed = 709,
  IllegalInstruction = 715,
  MisalignedAddress = 716,
  LaunchFailed = 719,
  NotSupported = 801,
  CaptureUnsupported = 900,
  CaptureInvalidated = 901,
  CaptureMerge = 902,
  CaptureUnmatched = 903,
  CaptureUnjoined = 904,
  CaptureIsolation = 905,
  CaptureImplicit = 906,
  CaptureWrongThread = 908,
};

/// Never leaves the library: each entry point turns it into its result.
struct Failure : std::runtime_error {
  Failure(Status status, const std::string &message)
      : std::runtime_error(message), status(status) {}
  Status status;
};

template <class... Parts>
std::string concat(const Parts &...parts) {
  std::ostringstream text;
  (text << ... << parts);
  return text.str();
}

template <class... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void fail(Status status,
                                                 Parts... parts) {
  throw Failure(status, concat(parts...));
}

inline std::string hex(std::uint64_t value) {
  return concat("0x", std::hex, value);
}

} // namespace halocline::emulator

#endif // HALOCLINE_EMULATOR_FAILURE_H
