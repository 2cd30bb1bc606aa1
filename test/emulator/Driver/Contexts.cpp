// Devices and contexts.

#include "Driver/Entries.h"

#include <cstdio>

namespace halocline::emulator {

static thread_local std::vector<Handle> contextStack;

Context &Driver::current() {
  if (contextStack.empty())
    fail(Status::InvalidContext, "this thread has no current context");
  if (!contexts.live.count(contextStack.back()))
    fail(Status::ContextIsDestroyed, "the current context has been destroyed");
  Context &context = *contexts.get(contextStack.back());
  if (context.fault)
    fail(context.fault->status, context.fault->what());
  return context;
}

Context &Driver::namedContext(Handle handle) {
  if (!contexts.live.count(handle))
    misuse = concat("the driver was given the dead context ", hex(handle));
  return *contexts.get(handle);
}

namespace {

struct Primary {
  /// 0 until it is retained, and after a reset.
  Handle context = 0;
  std::int64_t references = 0;
};

Primary &primaryOf(int device) {
  static auto &primaries = *new std::map<int, Primary>;
  return primaries[device];
}

int checked(int device) {
  if (device < 0 || device >= driver().devices)
    fail(Status::InvalidDevice, "there is no device ", device);
  return device;
}

void init(unsigned flags) {
  if (flags != 0)
    fail(Status::InvalidValue, "the flags must be 0");
  if (driver().devices == 0)
    fail(Status::NoDevice, "no CUDA-capable device is detected");
  driver().initialized = true;
}

void getCount(int *count) { out(count) = driver().devices; }
void getDevice(int *device, int ordinal) { out(device) = checked(ordinal); }

void getName(char *name, int length, int device) {
  std::snprintf(&out(name), length, "Emulated device %d", checked(device));
}

/// The limits are an H100's. The keys are those of `CUdevice_attribute`.
void getAttribute(int *value, int attribute, int device) {
  checked(device);
  const std::map<int, int> attributes = {{1, 1024},
                                         {2, maxBlock[0]},
                                         {3, maxBlock[1]},
                                         {4, maxBlock[2]},
                                         {5, maxGrid[0]},
                                         {6, maxGrid[1]},
                                         {7, maxGrid[2]},
                                         {8, 48 << 10},
                                         {10, warpSize},
                                         {11, maxPitch},
                                         {12, 64 << 10},
                                         {16, driver().multiprocessors},
                                         {38, 50 << 20},
                                         {39, 2048},
                                         {41, 1},
                                         {97, 227 << 10},
                                         {75, driver().capability / 10},
                                         {115, 1},
                                         {76, driver().capability % 10}};
  auto found = attributes.find(attribute);
  if (found == attributes.end())
    fail(Status::InvalidValue, "device attribute ", attribute, " is unknown");
  out(value) = found->second;
}

Handle makeContext(int device) {
  Handle handle = driver().contexts.add({});
  Stream legacy;
  legacy.context = handle;
  *driver().contexts.get(handle) = {handle, device, std::nullopt,
                                    driver().streams.add(std::move(legacy))};
  return handle;
}

template <class T>
void removeOwned(Registry<T> &registry, Handle context) {
  for (auto next = registry.live.begin(); next != registry.live.end();)
    next = next->second->context == context ? registry.live.erase(next)
                                            : std::next(next);
}

void tearDown(Handle context) {
  Driver &state = driver();
  state.drain(context);
  state.contexts.remove(context);
  removeOwned(state.streams, context);
  removeOwned(state.events, context);
  removeOwned(state.modules, context);
  state.memory.freeContext(context);
}

void retainPrimary(Handle *context, int device) {
  Primary &primary = primaryOf(checked(device));
  primary.context = primary.context ? primary.context : makeContext(device);
  out(context) = primary.context;
  ++primary.references;
}

/// References outlast a reset.
void resetPrimary(int device) {
  if (Handle context = std::exchange(primaryOf(checked(device)).context, 0))
    tearDown(context);
}

void releasePrimary(int device) {
  Primary &primary = primaryOf(checked(device));
  if (primary.references == 0)
    fail(Status::InvalidContext, "the primary context is not retained");
  if (--primary.references == 0)
    resetPrimary(device);
}

void create(Handle *context, const void *, int, unsigned, int device) {
  contextStack.push_back(out(context) = makeContext(checked(device)));
}

void destroy(Handle context) {
  if (primaryOf(driver().namedContext(context).device).context == context)
    fail(Status::InvalidContext, "a primary context cannot be destroyed");
  tearDown(context);
  if (!contextStack.empty() && contextStack.back() == context)
    contextStack.pop_back();
}

void push(Handle context) {
  contextStack.push_back(driver().namedContext(context).handle);
}

void pop(Handle *context) {
  if (contextStack.empty())
    fail(Status::InvalidContext, "this thread has no context to pop");
  if (context)
    *context = contextStack.back();
  contextStack.pop_back();
}

void setCurrent(Handle context) {
  if (context != 0)
    driver().namedContext(context);
  if (!contextStack.empty())
    contextStack.pop_back();
  if (context != 0)
    contextStack.push_back(context);
}

void getCurrent(Handle *context) {
  out(context) = contextStack.empty() ? 0 : contextStack.back();
}

void getCurrentDevice(int *device) { out(device) = driver().current().device; }

void getId(Handle context, std::uint64_t *id) {
  out(id) = context ? driver().namedContext(context).handle
                    : driver().current().handle;
}

void synchronize() {
  // Whatever the mode of a capture, and whichever thread began it.
  for (const auto &[handle, stream] : driver().streams.live)
    if (stream->capture && stream->context == driver().current().handle)
      driver().wait(stream);
  driver().drain(driver().current().handle);
  driver().current();
}

} // namespace

void addContextEntries(EntryTable &table) {
  table.add<init>("cuInit");
  table.add<getCount>("cuDeviceGetCount");
  table.add<getDevice>("cuDeviceGet");
  table.add<getName>("cuDeviceGetName");
  table.add<getAttribute>("cuDeviceGetAttribute");
  table.add<retainPrimary>("cuDevicePrimaryCtxRetain");
  table.add<releasePrimary>("cuDevicePrimaryCtxRelease");
  table.add<resetPrimary>("cuDevicePrimaryCtxReset");
  table.add<create>("cuCtxCreate");
  table.add<destroy>("cuCtxDestroy");
  table.add<push>("cuCtxPushCurrent");
  table.add<pop>("cuCtxPopCurrent");
  table.add<setCurrent>("cuCtxSetCurrent");
  table.add<getCurrent>("cuCtxGetCurrent");
  table.add<getCurrentDevice>("cuCtxGetDevice");
  table.add<getId>("cuCtxGetId");
  table.add<synchronize>("cuCtxSynchronize");
}

} // namespace halocline::emulator
