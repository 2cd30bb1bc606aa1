// Walks Python's stack, which a trace does for each of its operations.

#include "Frames.h"

namespace halocline::python {

py::object findCaller(py::handle root, py::handle package, py::handle hidden) {
  auto own = [](auto *object) {
    return py::reinterpret_steal<py::object>(
        reinterpret_cast<PyObject *>(object));
  };
  py::object library = py::none();
  auto frame = py::reinterpret_borrow<py::object>(
      reinterpret_cast<PyObject *>(PyEval_GetFrame()));
  while (frame && !frame.is(root)) {
    auto *running = reinterpret_cast<PyFrameObject *>(frame.ptr());
    PyCodeObject *code = PyFrame_GetCode(running);
    py::object holder = own(code);
    auto startsWith = [&](py::handle prefix) {
      Py_ssize_t found = PyUnicode_Tailmatch(code->co_filename, prefix.ptr(), 0,
                                             PY_SSIZE_T_MAX, /*direction=*/-1);
      if (found < 0)
        throw py::error_already_set();
      return found > 0;
    };
    if (!startsWith(package))
      return frame;
    if (library.is_none() && !startsWith(hidden))
      library = frame;
    frame = own(PyFrame_GetBack(running));
  }
  if (PyErr_Occurred())
    throw py::error_already_set();
  return library;
}

} // namespace halocline::python
