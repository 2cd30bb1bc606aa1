// Streams, events, and the capture and replay of graphs.

#include "Driver/Entries.h"

namespace halocline::emulator {

/// As on a GPU, the host is held back when it gets this far ahead.
constexpr std::size_t queueDepth = 1024;
constexpr Handle legacyHandle = 1, perThreadHandle = 2;
constexpr int relaxedMode = 2;
static thread_local int threadCaptureMode = 0;

[[noreturn]] static void spoil(Capture &capture, Status status,
                               const char *reason) {
  capture.invalidated = true;
  fail(status, reason);
}

static Handle makeStream(Handle context, bool blocking) {
  Stream stream;
  stream.context = context;
  stream.blocking = blocking;
  return driver().streams.add(std::move(stream));
}

/// Work that waits for all that `stream` has been given up to `position`.
static Work waitFor(std::shared_ptr<Stream> stream, std::uint64_t position) {
  return [stream = std::move(stream), position] {
    driver().run(*stream, position);
  };
}

std::shared_ptr<Stream> Driver::stream(Handle handle) {
  if (handle <= legacyHandle)
    return streams.get(current().legacyStream);
  if (handle == perThreadHandle) {
    static thread_local std::map<Handle, Handle> byContext;
    Handle &own = byContext[current().handle];
    handle = own = own ? own : makeStream(current().handle, true);
  }
  return streams.get(handle);
}

void Driver::submit(const std::shared_ptr<Stream> &stream, Work work) {
  if (Capture *capture = stream->capture.get()) {
    if (capture->invalidated)
      fail(Status::CaptureInvalidated, "an earlier error spoilt the capture");
    capture->work.push_back(std::move(work));
    ++stream->progress[stream.get()];
    return;
  }
  const auto &legacy = streams.get(contexts.get(stream->context)->legacyStream);
  for (const auto &[handle, other] : streams.live) {
    if (other == stream || other->context != stream->context ||
        !other->blocking || !stream->blocking ||
        (stream != legacy && other != legacy))
      continue;
    if (other->capture)
      spoil(*other->capture, Status::CaptureImplicit,
            "the legacy stream would wait for a stream that is capturing");
    if (!other->queue.empty())
      stream->queue.push_back(waitFor(other, other->submitted()));
  }
  stream->queue.push_back(std::move(work));
  if (stream->queue.size() > queueDepth)
    run(*stream, stream->submitted() - queueDepth);
}

void Driver::run(Stream &stream, std::uint64_t position) {
  while (stream.started < position) {
    Work work = std::move(stream.queue.front());
    stream.queue.pop_front();
    ++stream.started;
    std::optional<Failure> &fault = contexts.get(stream.context)->fault;
    try {
      if (!fault)
        work();
    } catch (const Failure &failure) {
      fault = failure;
    }
  }
}

static void reportFault(const Stream &stream) {
  if (const auto &fault = driver().contexts.get(stream.context)->fault)
    fail(fault->status, fault->what());
}

void Driver::wait(const std::shared_ptr<Stream> &stream) {
  if (stream->capture)
    spoil(*stream->capture, Status::CaptureUnsupported,
          "the host cannot wait for a stream that is capturing");
  submit(stream, [] {});
  run(*stream, stream->submitted());
  reportFault(*stream);
}

void Driver::drain(Handle context) {
  for (const auto &[handle, stream] : streams.live)
    if (context == 0 || stream->context == context)
      run(*stream, stream->submitted());
}

void Driver::refuseInCapture() {
  if (threadCaptureMode == relaxedMode)
    return;
  for (const auto &[handle, stream] : streams.live)
    if (stream->capture && !stream->capture->relaxed &&
        stream->capture->thread == std::this_thread::get_id())
      spoil(*stream->capture, Status::CaptureUnsupported,
            "this call is not allowed while the thread captures a stream");
}

void Graph::append(Handle *node, const Handle *after, std::size_t count,
                   Work next, bool isKernel) {
  static Handle nodes = 0;
  if (work.empty() ? count != 0 : count != 1 || *after != last)
    fail(Status::InvalidValue, "a node must depend on the one before it");
  work.push_back(std::move(next));
  out(node) = last = ++nodes;
  kernels.push_back(isKernel ? last : 0);
}

namespace {

void createStream(Handle *stream, unsigned flags) {
  out(stream) = makeStream(driver().current().handle, (flags & 1) == 0);
}

void destroyStream(Handle handle) {
  Stream &stream = *driver().streams.get(handle);
  driver().run(stream, stream.submitted());
  driver().streams.remove(handle);
}

void getStreamContext(Handle stream, Handle *context) {
  out(context) = driver().stream(stream)->context;
}

void waitForStream(Handle stream) { driver().wait(driver().stream(stream)); }

void createEvent(Handle *event, unsigned) {
  Event made;
  made.context = driver().current().handle;
  out(event) = driver().events.add(std::move(made));
}

void destroyEvent(Handle event) { driver().events.remove(event); }

void recordEvent(Handle handle, Handle streamHandle) {
  Event &event = *driver().events.get(handle);
  auto stream = driver().stream(streamHandle);
  if (event.context != stream->context)
    fail(Status::InvalidHandle, "the event and the stream differ in context");
  // In a capture an event is no step, and only names the steps before it.
  if (!stream->capture || stream->capture->invalidated)
    driver().submit(stream, [] {});
  event = {event.context, stream, stream->submitted(), stream->capture,
           stream->progress};
}

void waitForEvent(Handle handle) {
  const Event &event = *driver().events.get(handle);
  if (event.capture)
    spoil(*event.capture, Status::CaptureUnsupported,
          "the host cannot wait for an event of a capture");
  if (!event.stream)
    return;
  driver().run(*event.stream, event.position);
  reportFault(*event.stream);
}

/// Joining a capture counts as a step, which the origin must come to follow.
void follow(Stream &stream, const Event &event) {
  for (auto [other, steps] : event.progress)
    stream.progress[other] = std::max(stream.progress[other], steps);
  if (!std::exchange(stream.capture, event.capture))
    ++stream.progress[&stream];
}

void streamWaitEvent(Handle streamHandle, Handle eventHandle, unsigned) {
  auto stream = driver().stream(streamHandle);
  const Event &event = *driver().events.get(eventHandle);
  if (event.capture && stream->capture && event.capture != stream->capture)
    spoil(*stream->capture, Status::CaptureMerge, "two captures would merge");
  if (event.capture && streamHandle <= legacyHandle)
    spoil(*event.capture, Status::CaptureUnsupported,
          "the legacy stream cannot join a capture");
  if (event.capture)
    follow(*stream, event);
  else if (event.stream && stream->capture)
    spoil(*stream->capture, Status::CaptureIsolation,
          "a capture cannot wait for work outside it");
  else if (event.stream)
    driver().submit(stream, waitFor(event.stream, event.position));
}

void beginCapture(Handle handle, int mode) {
  if (handle <= legacyHandle)
    fail(Status::CaptureUnsupported, "the legacy stream cannot be captured");
  auto stream = driver().stream(handle);
  if (stream->capture)
    fail(Status::IllegalState, "the stream is capturing already");
  stream->capture = std::make_shared<Capture>(Capture{
      handle, mode == relaxedMode, false, std::this_thread::get_id(), {}});
}

void endCapture(Handle handle, Handle *graph) {
  std::shared_ptr<Capture> capture = driver().stream(handle)->capture;
  out(graph) = 0;
  if (!capture)
    fail(Status::IllegalState, "the stream is not capturing");
  if (capture->origin != handle)
    fail(Status::CaptureUnmatched, "the capture began on another stream");
  if (!capture->relaxed && capture->thread != std::this_thread::get_id())
    fail(Status::CaptureWrongThread, "the capture began on another thread");
  Progress joined = driver().stream(handle)->progress;
  bool isWhole = true;
  for (const auto &[key, stream] : driver().streams.live) {
    if (stream->capture != capture)
      continue;
    isWhole &= joined[stream.get()] == stream->progress[stream.get()];
    stream->capture = nullptr;
    stream->progress.clear();
  }
  if (capture->invalidated)
    fail(Status::CaptureInvalidated, "an earlier error spoilt the capture");
  if (!isWhole)
    fail(Status::CaptureUnjoined,
         "a stream joined the capture, and was never joined back");
  Graph captured;
  captured.work = std::move(capture->work);
  *graph = driver().graphs.add(std::move(captured));
}

void exchangeCaptureMode(int *mode) { std::swap(out(mode), threadCaptureMode); }

void isCapturing(Handle stream, int *status) {
  for (const auto &[handle, other] : driver().streams.live)
    if (stream <= legacyHandle && other->capture && other->blocking &&
        other->context == driver().current().handle)
      fail(Status::CaptureImplicit, "a blocking stream is capturing");
  const Capture *capture = driver().stream(stream)->capture.get();
  out(status) = capture ? 1 + capture->invalidated : 0;
}

void instantiate(Handle *instance, Handle graph, std::uint64_t) {
  driver().current();
  out(instance) = driver().instances.add(*driver().graphs.get(graph));
  driver().instances.get(*instance)->source = graph;
}

void launchGraph(Handle instance, Handle handle) {
  driver().current();
  auto stream = driver().stream(handle);
  if (stream->capture)
    spoil(*stream->capture, Status::CaptureUnsupported,
          "a graph cannot be launched into a stream that is capturing");
  for (const Work &node : driver().instances.get(instance)->work)
    driver().submit(stream, node);
}

void createGraph(Handle *graph, unsigned) {
  out(graph) = driver().graphs.add({});
}

void destroyGraph(Handle graph) { driver().graphs.remove(graph); }
void destroyInstance(Handle instance) { driver().instances.remove(instance); }

} // namespace

void addStreamEntries(EntryTable &table) {
  table.add<createStream>("cuStreamCreate");
  table.add<destroyStream>("cuStreamDestroy");
  table.add<getStreamContext>("cuStreamGetCtx");
  table.add<waitForStream>("cuStreamSynchronize");
  table.add<streamWaitEvent>("cuStreamWaitEvent");
  table.add<createEvent>("cuEventCreate");
  table.add<destroyEvent>("cuEventDestroy");
  table.add<recordEvent>("cuEventRecord");
  table.add<waitForEvent>("cuEventSynchronize");
  table.add<beginCapture>("cuStreamBeginCapture");
  table.add<endCapture>("cuStreamEndCapture");
  table.add<isCapturing>("cuStreamIsCapturing");
  table.add<exchangeCaptureMode>("cuThreadExchangeStreamCaptureMode");
  table.add<createGraph>("cuGraphCreate");
  table.add<instantiate>("cuGraphInstantiateWithFlags");
  table.add<launchGraph>("cuGraphLaunch");
  table.add<destroyGraph>("cuGraphDestroy");
  table.add<destroyInstance>("cuGraphExecDestroy");
}

} // namespace halocline::emulator
