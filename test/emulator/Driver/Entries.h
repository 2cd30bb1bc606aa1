// Turns functions that throw into the entry points of the Driver API.

#ifndef HALOCLINE_EMULATOR_DRIVER_ENTRIES_H
#define HALOCLINE_EMULATOR_DRIVER_ENTRIES_H

#include "Driver/Driver.h"

#include <mutex>

namespace halocline::emulator {

std::mutex &driverLock();

/// Runs `body(closure)` under the lock as the entry point `name`: counts the
/// call, applies injected failures and gives the status.
int enter(std::string_view name, void (*body)(void *), void *closure);

/// Entry points by name, with the signatures that they have in CUDA 12.0.
class EntryTable {
public:
  template <auto Body>
  void add(std::string_view name) {
    addresses[name] = wrap<Body>(name, Body);
  }

  std::map<std::string_view, void *> addresses;

private:
  template <auto Body, class... Arguments>
  static void *wrap(std::string_view entry, void (*)(Arguments...)) {
    static const std::string_view name = entry;
    return reinterpret_cast<void *>(+[](Arguments... arguments) {
      auto call = [&] { Body(arguments...); };
      return enter(
          name, [](void *held) { (*static_cast<decltype(call) *>(held))(); },
          &call);
    });
  }
};

void addContextEntries(EntryTable &table);
void addMemoryEntries(EntryTable &table);
void addModuleEntries(EntryTable &table);
void addStreamEntries(EntryTable &table);

} // namespace halocline::emulator

#endif // HALOCLINE_EMULATOR_DRIVER_ENTRIES_H
