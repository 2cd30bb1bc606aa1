// The C interface's errors and version, and the growth of its structs.

#include "CAPI/Handles.h"

using namespace halocline;

static_assert(static_cast<int>(Fault::Compile) == HC_ERROR_COMPILE &&
              static_cast<int>(Fault::NoDerivative) == HC_ERROR_NO_DERIVATIVE);

static thread_local std::string lastMessage;
/// That text, or a literal when there is no memory for a copy.
static thread_local const char *lastError = "";

static hc_status report(hc_status status, const char *message) noexcept {
  try {
    lastError = lastMessage.assign(message).c_str();
  } catch (const std::bad_alloc &) {
    lastError = "out of memory";
  }
  return status;
}

hc_status capi::reportException() noexcept {
  try {
    throw;
  } catch (const Error &error) {
    return report(static_cast<hc_status>(error.fault), error.what());
  } catch (const std::bad_alloc &) {
    return report(HC_ERROR_MEMORY, "out of memory");
  } catch (const std::length_error &) {
    return report(HC_ERROR_MEMORY, "out of memory");
  } catch (const std::exception &error) {
    return report(HC_ERROR_IO, error.what());
  } catch (...) {
    return report(HC_ERROR_INTERRUPTED, "a callback threw an exception");
  }
}

void capi::checkStructSize(const void *given, size_t first, size_t known,
                           const char *type) {
  // No version will come near this, and an unset size is likely to pass it.
  constexpr size_t kLargestStruct = 4096;
  size_t size;
  std::memcpy(&size, given, sizeof size);
  if (size < first || size > kLargestStruct)
    fail(Fault::Argument, {"the struct_size of an ", type, " is ", size,
                           "; set it to sizeof(", type, "), ", known});
  const char *bytes = static_cast<const char *>(given);
  if (size > known && std::any_of(bytes + known, bytes + size,
                                  [](char byte) { return byte != 0; }))
    fail(Fault::Argument, {"an ", type, " sets members that Halocline ",
                           hc_version(), " does not know"});
}

const char *hc_last_error(void) { return lastError; }

const char *hc_version(void) { return HALOCLINE_VERSION; }
