// Lets go of Python's lock, and calls into Python, in ways that survive exit.

#ifndef HALOCLINE_PYTHON_INTERPRETER_H
#define HALOCLINE_PYTHON_INTERPRETER_H

#include <pybind11/pybind11.h>

#include <unistd.h>

namespace halocline::python {

namespace py = pybind11;

/// Runs a function of Python's C API that may ask for the GIL. Once Python is
/// exiting, it ends a daemon thread that asks, by unwinding its stack. The
/// destructors there would run without the GIL, so the thread sleeps instead.
template <typename Function>
auto orSleep(Function function) {
  struct Unwinding {
    bool isForced = true;
    ~Unwinding() {
      while (isForced)
        pause();
    }
  } unwinding;
  auto result = function();
  unwinding.isForced = false;
  return result;
}

inline void takeGil(PyThreadState *thread) {
  orSleep([&] { return PyEval_RestoreThread(thread), true; });
}

/// This thread's state, while it is in `withoutGil`.
inline thread_local PyThreadState *releasedThread = nullptr;

/// Runs a slow function of the C API while other Python threads go on.
template <typename Function>
auto withoutGil(Function function) {
  PyThreadState *thread = releasedThread = PyEval_SaveThread();
  auto result = function();
  takeGil(thread);
  return result;
}

/// Null, with Python's error set, if the function raises.
inline py::object tryCall(py::handle function, py::handle arguments) {
  return py::reinterpret_steal<py::object>(orSleep(
      [&] { return PyObject_Call(function.ptr(), arguments.ptr(), nullptr); }));
}

template <typename... Arguments>
py::object callPython(py::handle function, Arguments &&...arguments) {
  py::object result =
      tryCall(function, py::make_tuple(std::forward<Arguments>(arguments)...));
  if (!result)
    throw py::error_already_set();
  return result;
}

} // namespace halocline::python

#endif // HALOCLINE_PYTHON_INTERPRETER_H
