// Turns the C API's statuses into Python's exceptions.

#ifndef HALOCLINE_PYTHON_STATUS_H
#define HALOCLINE_PYTHON_STATUS_H

#include "Interpreter.h"
#include "halocline.h"

#include <cstring>

namespace halocline::python {

/// Text from the library, in which a file's name may be any bytes.
inline py::str decode(const char *text) {
  return py::reinterpret_steal<py::str>(PyUnicode_DecodeUTF8(
      text, static_cast<py::ssize_t>(std::strlen(text)), "backslashreplace"));
}

[[noreturn]] inline void raise(hc_status status, const char *message) {
  const char *name = "ArgumentError";
  if (status == HC_ERROR_COMPILE)
    name = "CompileError";
  else if (status == HC_ERROR_MEMORY)
    name = "OutOfMemoryError";
  else if (status == HC_ERROR_NOT_FINITE)
    name = "NotFiniteError";
  else if (status == HC_ERROR_NO_DERIVATIVE)
    name = "no_derivative";
  else if (status == HC_ERROR_DEVICE || status == HC_ERROR_MODULE)
    name = "Error";
  py::str text = decode(message);
  py::object error = py::module_::import("halocline._errors").attr(name)(text);
  py::set_error(py::type::of(error), error);
  throw py::error_already_set();
}

inline void check(hc_status status) {
  if (status != HC_OK)
    raise(status, hc_last_error());
}

} // namespace halocline::python

#endif // HALOCLINE_PYTHON_STATUS_H
