// Binds arguments to a call of the C API, orders it on streams and runs it.

#include "Program.h"

#include "CallHook.h"

#include <algorithm>

namespace halocline::python {
namespace {

/// The stream that a call runs on, and the others that its arrays are on.
class Streams {
public:
  explicit Streams(const Arguments &arguments) {
    for (const Argument &argument : arguments.values) {
      const auto *field = std::get_if<FieldArgument>(&argument);
      if (!field)
        continue;
      ordinal = std::max(ordinal, field->view.ordinal);
      uintptr_t stream = field->view.stream;
      if (field->foreign && stream != 0 && chosen == kDefaultStream)
        chosen = stream;
      if (stream != 0 && std::count(all.begin(), all.end(), stream) == 0)
        all.push_back(stream);
    }
    if (all.size() > 1)
      keepWithinCapture();
  }

  void orderBefore(hc_call *call) const {
    check(hc_call_set_device(call, ordinal));
    check(hc_call_set_stream(call, streamHandle(chosen)));
    for (uintptr_t stream : all)
      wait(chosen, stream);
  }

  bool isCaptured() const { return isCapturing(chosen); }

  void orderAfter() const {
    for (uintptr_t stream : all)
      wait(stream, chosen);
  }

private:
  bool isCapturing(uintptr_t stream) const {
    int32_t answer = 0;
    check(hc_cuda_stream_is_capturing(ordinal, streamHandle(stream), &answer));
    return answer != 0;
  }

  /// A captured call does not run now, so it has no order with a stream outside
  /// the capture. One that waited for it would be drawn in, never to return.
  void keepWithinCapture() {
    std::vector<uintptr_t> captured;
    for (uintptr_t stream : all)
      if (isCapturing(stream))
        captured.push_back(stream);
    if (captured.empty())
      return;
    all = std::move(captured);
    chosen = all.front();
  }

  void wait(uintptr_t waiter, uintptr_t stream) const {
    if (waiter != stream)
      check(hc_cuda_stream_wait(ordinal, streamHandle(waiter),
                                streamHandle(stream)));
  }

  int32_t ordinal = -1;
  uintptr_t chosen = kDefaultStream;
  std::vector<uintptr_t> all;
};

/// Runs Python's signal handlers in the middle of a run.
struct Signals {
  /// Leaves the exception of a handler, such as Ctrl-C's, pending.
  static int32_t ask(void *self) {
    takeGil(releasedThread);
    bool hasRaised =
        PyErr_Occurred() || !static_cast<Signals *>(self)->handle();
    releasedThread = PyEval_SaveThread();
    return hasRaised;
  }

  /// Python does not tell whether a signal is waiting. Settling the fields
  /// costs a copy, so it waits until a handler does begin.
  bool handle() {
    bool hasBegun = false;
    CallHook hook([&](PyFrameObject *) {
      if (!std::exchange(hasBegun, true) && !(streams && streams->isCaptured()))
        check(withoutGil([&] { return hc_call_settle(call); }));
    });
    if (PyErr_CheckSignals() != 0)
      return false;
    try {
      // The handler may have queued work of its own.
      if (hasBegun && streams)
        streams->orderBefore(call);
    } catch (py::error_already_set &error) {
      error.restore();
      return false;
    }
    return true;
  }

  hc_call *call;
  const std::optional<Streams> &streams;
};

/// Issues the warnings of a debugged run. Python may make errors of them.
void passOnWarnings(const hc_call *call) {
  const char *text = "";
  check(hc_call_get_warnings(call, &text));
  if (*text)
    callPython(py::module_::import("halocline._warn").attr("warn_at_lines"),
               decode(text));
}

} // namespace

// Every run with a tensor has made the default stream wait for it.
Loans::~Loans() {
  for (const View &view : views)
    hc_cuda_synchronize(view.ordinal, nullptr);
}

void Loans::renew(const Arguments &arguments) {
  std::vector<View> next;
  for (const Argument &argument : arguments.values)
    if (const auto *field = std::get_if<FieldArgument>(&argument))
      if (py::isinstance<py::capsule>(field->view.owner))
        next.push_back(field->view);
  for (const View &view : views)
    if (std::none_of(next.begin(), next.end(), [&](const View &other) {
          return other.array.data == view.array.data;
        }))
      check(withoutGil(
          [&] { return hc_cuda_synchronize(view.ordinal, nullptr); }));
  views = std::move(next);
}

Program::Program(const std::string &text, const std::string &target,
                 bool tune) {
  hc_compile_options options = {};
  options.struct_size = sizeof(options);
  options.target = target.c_str();
  options.tune = tune;
  hc_module *compiled = nullptr;
  check(withoutGil(
      [&] { return hc_compile(text.c_str(), &options, &compiled); }));
  module.reset(compiled);
  check(hc_module_device(compiled, &device));
  check(hc_module_entry_name(compiled, 0, &entry));
  int32_t resultCount = 0;
  check(hc_entry_counts(compiled, entry, &argumentCount, &resultCount));
  for (int32_t i = 0; i < resultCount; ++i) {
    hc_parameter result = {};
    result.struct_size = sizeof(result);
    check(hc_entry_parameter(compiled, entry, argumentCount + i, &result));
    resultTypes.push_back(result.type);
  }
}

void Program::save(const std::string &path) const {
  check(hc_module_save(module.get(), path.c_str()));
}

Program::Call Program::takeCall() {
  Call call;
  if (!idle.empty()) {
    call = std::move(idle.back());
    idle.pop_back();
    return call;
  }
  hc_call *created = nullptr;
  check(hc_call_create(module.get(), entry, &created));
  call.handle.reset(created);
  return call;
}

void Program::bind(hc_call *call, const Arguments &arguments) const {
  const std::vector<Argument> &values = arguments.values;
  // An argument left out would keep the array of the call before.
  if (values.size() != static_cast<size_t>(argumentCount))
    raise(HC_ERROR_ARGUMENT, "the number of arguments is not the program's");
  for (int32_t i = 0; i < argumentCount; ++i) {
    if (const auto *real = std::get_if<double>(&values[i])) {
      check(hc_call_set_float(call, i, *real));
    } else if (const auto *integer = std::get_if<int64_t>(&values[i])) {
      check(hc_call_set_int(call, i, *integer));
    } else {
      const auto &field = std::get<FieldArgument>(values[i]);
      check(hc_call_set_array(call, i, &field.view.array));
    }
  }
}

py::tuple Program::getResults(const hc_call *call) const {
  py::tuple results(resultTypes.size());
  for (size_t i = 0; i < resultTypes.size(); ++i) {
    int32_t index = argumentCount + static_cast<int32_t>(i);
    if (resultTypes[i] == HC_FLOAT32 || resultTypes[i] == HC_FLOAT64) {
      double value = 0;
      check(hc_call_get_float(call, index, &value));
      results[i] = value;
      continue;
    }
    int64_t value = 0;
    check(hc_call_get_int(call, index, &value));
    if (resultTypes[i] == HC_BOOL)
      results[i] = value != 0;
    else
      results[i] = value;
  }
  return results;
}

py::tuple Program::run(const Arguments &arguments) {
  Call call = takeCall();
  hc_call *handle = call.handle.get();
  if (arguments.decomposition)
    check(hc_call_set_decomposition(handle, arguments.decomposition->get()));
  bind(handle, arguments);
  std::optional<Streams> streams;
  if (device == HC_CUDA) {
    streams.emplace(arguments).orderBefore(handle);
    call.loans.renew(arguments);
  }

  Signals signals = {handle, streams};
  check(hc_call_set_interrupt(handle, Signals::ask, &signals));
  hc_status status = withoutGil([&] { return hc_call_run(handle); });
  if (arguments.decomposition)
    arguments.decomposition->hasJoined = true;
  bool endedItself =
      status == HC_ERROR_NOT_FINITE || status == HC_ERROR_NO_DERIVATIVE;
  std::optional<py::error_already_set> interruption;
  if (PyErr_Occurred()) {
    interruption.emplace();
  } else if (status == HC_ERROR_ARGUMENT) {
    // Releasing a refused call would wait for the device, and spoil a capture.
    idle.push_back(std::move(call));
    raise(status, hc_last_error());
  } else if (!endedItself) {
    check(status);
  }
  std::string fault = endedItself ? hc_last_error() : "";
  if (streams)
    streams->orderAfter();
  if (interruption)
    throw py::error_already_set(*interruption);
  passOnWarnings(handle);
  if (endedItself)
    raise(status, fault.c_str());
  py::tuple results = getResults(handle);
  idle.push_back(std::move(call));
  if (arguments.decomposition)
    arguments.decomposition->hasJoined = false;
  return results;
}

} // namespace halocline::python
