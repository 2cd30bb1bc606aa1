// Notes which code a trace runs, and compares Python values with those it saw.

#include "Watch.h"

#include "CallHook.h"

#include <pybind11/stl.h>

#include <cstring>
#include <unordered_set>

namespace halocline::python {
namespace {

/// Whether no trace can tell the two apart: 0.0 is not -0.0, nor 1 True.
bool areAlike(PyObject *now, PyObject *then, int depth = 0) {
  constexpr int kDeepestTuple = 200;
  if (now == then)
    return true;
  if (Py_TYPE(now) != Py_TYPE(then))
    return false;
  if (PyFloat_CheckExact(now)) {
    double left = PyFloat_AS_DOUBLE(now), right = PyFloat_AS_DOUBLE(then);
    // NOLINTNEXTLINE(bugprone-suspicious-memory-comparison): bits are meant.
    return std::memcmp(&left, &right, sizeof left) == 0;
  }
  if (PyLong_CheckExact(now) || PyUnicode_CheckExact(now) ||
      PyBytes_CheckExact(now))
    return PyObject_RichCompareBool(now, then, Py_EQ) == 1;
  if (PyTuple_CheckExact(now)) {
    Py_ssize_t size = PyTuple_GET_SIZE(now);
    bool alike = size == PyTuple_GET_SIZE(then) && depth < kDeepestTuple;
    for (Py_ssize_t i = 0; alike && i < size; ++i)
      alike = areAlike(PyTuple_GET_ITEM(now, i), PyTuple_GET_ITEM(then, i),
                       depth + 1);
    return alike;
  }
  return py::isinstance(now, py::module_::import("numpy").attr("number")) &&
         py::handle(now).attr("tobytes")().equal(
             py::handle(then).attr("tobytes")());
}

} // namespace

py::tuple recordCalls(py::handle function) {
  std::unordered_set<uintptr_t> codes;
  CallHook hook([&](PyFrameObject *frame) {
    auto code = py::reinterpret_steal<py::object>(
        reinterpret_cast<PyObject *>(PyFrame_GetCode(frame)));
    codes.insert(reinterpret_cast<uintptr_t>(code.ptr()));
  });
  py::object result = callPython(function);
  return py::make_tuple(result, codes);
}

py::object callUnrecorded(py::handle function, const py::tuple &arguments) {
#if PY_VERSION_HEX >= 0x030B0000
  PyThreadState *thread = PyThreadState_Get();
  bool pauses = CallHook::isAlone() && !thread->c_tracefunc;
  if (pauses)
    PyThreadState_EnterTracing(thread);
  py::object result = tryCall(function, arguments);
  if (pauses)
    PyThreadState_LeaveTracing(thread);
#else
  py::object result = tryCall(function, arguments);
#endif
  if (!result)
    throw py::error_already_set();
  return result;
}

py::object findChange(const py::tuple &readings, const py::tuple &given) {
  for (py::handle reading : readings) {
    py::handle reader = PyTuple_GET_ITEM(reading.ptr(), 0);
    py::handle arguments = PyTuple_GET_ITEM(reading.ptr(), 1);
    py::object now =
        tryCall(reader, arguments.is_none() ? py::handle(given) : arguments);
    if (!now) {
      // Ctrl-C is for the caller, and any other error for the next trace.
      if (!PyErr_ExceptionMatches(PyExc_Exception))
        throw py::error_already_set();
      PyErr_Clear();
    }
    if (!now || !areAlike(now.ptr(), PyTuple_GET_ITEM(reading.ptr(), 2)))
      return py::reinterpret_borrow<py::object>(reading);
  }
  return py::none();
}

} // namespace halocline::python
