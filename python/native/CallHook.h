// Tells when Python code starts to run on this thread.

#ifndef HALOCLINE_PYTHON_CALLHOOK_H
#define HALOCLINE_PYTHON_CALLHOOK_H

#include "Interpreter.h"

#include <functional>
#include <utility>

namespace halocline::python {

/// Python's profile hook while it lives. A profiler that had the hook still
/// gets every event.
class CallHook {
public:
  /// `onCall` runs before each Python function, which raises what it throws.
  explicit CallHook(std::function<void(PyFrameObject *)> onCall)
      : onCall(std::move(onCall)), outer(std::exchange(innermost, this)) {
    PyThreadState *thread = PyThreadState_Get();
    previous = thread->c_profilefunc;
    profiler = py::reinterpret_borrow<py::object>(thread->c_profileobj);
    PyEval_SetProfile(notify, profiler.ptr());
  }
  CallHook(const CallHook &) = delete;
  ~CallHook() {
    py::error_scope pending;
    PyEval_SetProfile(previous, profiler.ptr());
    innermost = outer;
  }

  /// Whether this thread has a hook, which no other hook or profiler shares.
  static bool isAlone() { return innermost && !innermost->previous; }

private:
  static int notify(PyObject *profiler, PyFrameObject *frame, int event,
                    PyObject *detail) {
    for (CallHook *hook = innermost; hook; hook = hook->outer) {
      if (event == PyTrace_CALL && !hook->tell(frame))
        return -1;
      if (hook->previous != notify)
        return hook->previous ? hook->previous(profiler, frame, event, detail)
                              : 0;
    }
    return 0;
  }

  bool tell(PyFrameObject *frame) {
    try {
      onCall(frame);
      return true;
    } catch (py::error_already_set &error) {
      error.restore();
    } catch (const std::bad_alloc &) {
      PyErr_NoMemory();
    }
    return false;
  }

  static inline thread_local CallHook *innermost = nullptr;
  std::function<void(PyFrameObject *)> onCall;
  CallHook *outer;
  Py_tracefunc previous = nullptr;
  py::object profiler;
};

} // namespace halocline::python

#endif // HALOCLINE_PYTHON_CALLHOOK_H
