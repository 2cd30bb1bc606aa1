// The settings and counters of emulator.h.

#include "Driver/Entries.h"
#include "emulator.h"

#include <cstdio>
#include <cstdlib>

namespace halocline::emulator {

Driver::Driver() {
  set("shuffle", 1);
  const char *given = std::getenv("HALOCLINE_EMULATOR");
  std::istringstream settings(given ? given : "");
  for (std::string name, value; std::getline(settings, name, '=');) {
    if (!std::getline(settings, value, ',') ||
        !set(name, std::atoll(value.c_str()))) {
      std::fprintf(stderr, "HALOCLINE_EMULATOR: bad setting '%s'\n",
                   name.c_str());
      std::abort();
    }
  }
}

bool Driver::set(std::string_view name, std::int64_t value) {
  drain(0);
  if (name == "devices")
    devices = static_cast<int>(value);
  else if (name == "capability")
    capability = static_cast<int>(value);
  else if (name == "version")
    version = static_cast<int>(value);
  else if (name == "multiprocessors")
    multiprocessors = static_cast<int>(value);
  else if (name == "races")
    options.raceThreads = value;
  else if (name == "shuffle" && value == 0)
    options.shuffle.reset();
  else if (name == "shuffle")
    options.shuffle.emplace(value);
  else
    return false;
  return true;
}

static std::map<std::string, std::uint64_t> readCounters() {
  std::lock_guard guard(driverLock());
  Driver &state = driver();
  state.drain(0);
  std::map<std::string, std::uint64_t> counters = {
      {"launches", state.counts.launches},
      {"threads", state.counts.threads},
      {"load_sectors", state.counts.loadSectors},
      {"store_sectors", state.counts.storeSectors},
      {"live_allocations", state.memory.liveAllocations()},
      {"live_bytes", state.memory.liveBytes()},
      {"live_modules", state.modules.live.size()},
      {"live_streams", state.streams.live.size() - state.contexts.live.size()},
      {"live_events", state.events.live.size()},
      {"live_graphs", state.graphs.live.size() + state.instances.live.size()}};
  for (const auto &[entry, count] : state.calls)
    counters["call:" + entry] = count;
  for (const auto &[opcode, count] : state.counts.opcodes)
    counters["op:" + opcode] = count;
  for (const auto &[shape, count] : state.shapes)
    counters[concat("shape:", std::get<0>(shape), ":", std::get<1>(shape), ":",
                    std::get<2>(shape))] = count;
  return counters;
}

static const char *keep(std::string text) {
  static thread_local std::string kept;
  kept = std::move(text);
  return kept.c_str();
}

} // namespace halocline::emulator

using namespace halocline::emulator;

int emulatorSet(const char *name, std::int64_t value) {
  std::lock_guard guard(driverLock());
  return driver().set(name, value) ? 0 : 1;
}

void emulatorInjectFailure(const char *entry, std::int64_t skip, int status) {
  std::lock_guard guard(driverLock());
  driver().injections.push_back({entry, skip, static_cast<Status>(status)});
}

const char *emulatorCounters() {
  std::string text;
  for (const auto &[name, count] : readCounters())
    text += concat(name, " ", count, "\n");
  return keep(std::move(text));
}

std::uint64_t emulatorCounter(const char *name) { return readCounters()[name]; }

const char *emulatorLastFailure() {
  std::lock_guard guard(driverLock());
  return keep(driver().lastFailure);
}

const char *emulatorReset() {
  std::lock_guard guard(driverLock());
  Driver &state = driver();
  state.drain(0);
  state.counts = {};
  state.shapes.clear();
  state.calls.clear();
  state.injections.clear();
  state.lastFailure.clear();
  std::string fault = std::exchange(state.misuse, {});
  for (const auto &[handle, context] : state.contexts.live)
    if (auto failure = std::exchange(context->fault, std::nullopt))
      fault = failure->what();
  return keep(std::move(fault));
}
