// What tests can set in the emulated CUDA driver, and read back from it.

#ifndef HALOCLINE_EMULATOR_EMULATOR_H
#define HALOCLINE_EMULATOR_EMULATOR_H

#include <cstdint>

#pragma GCC visibility push(default)
extern "C" {

/// Returns 0, or 1 for an unknown name. The variable HALOCLINE_EMULATOR gives
/// first values, as in `devices=2,capability=80`.
///
///   devices     how many there are (1)
///   capability  ten times the major number plus the minor (90)
///   version     the driver's (13000)
///   multiprocessors  those of each device (132)
///   shuffle     the seed of the order of threads; 0 runs them in order (1)
///   races       launches of up to this many threads are checked (65536)
int emulatorSet(const char *name, std::int64_t value);

/// Makes `entry`, or with "*" any entry, give `status` once, after `skip`
/// calls.
void emulatorInjectFailure(const char *entry, std::int64_t skip, int status);

/// Runs all queued work, then gives one line `name value` for each counter:
/// launches, threads, load_sectors, store_sectors, live_allocations,
/// live_bytes, live_modules, live_streams, live_events, live_graphs,
/// `call:ENTRY`, `op:OPCODE` and `shape:KERNEL:BLOCKS:THREADS`, which counts
/// launches. Like every text here, it lasts until this thread's next call.
const char *emulatorCounters();

/// One of those counters; 0 if it has not counted yet.
std::uint64_t emulatorCounter(const char *name);

/// The entry and the cause of the last failure, or "".
const char *emulatorLastFailure();

/// Runs all queued work, zeroes the counters, and forgets injections and
/// faults. Returns the fault of a kernel, or a use of a destroyed context, or
/// "". Memory and handles stay valid.
const char *emulatorReset();
}
#pragma GCC visibility pop

#endif // HALOCLINE_EMULATOR_EMULATOR_H
