// Finds the frame that a traced operation takes its place in the source from.

#ifndef HALOCLINE_PYTHON_FRAMES_H
#define HALOCLINE_PYTHON_FRAMES_H

#include "Interpreter.h"

namespace halocline::python {

/// Among the running frames inside `root`: the innermost whose file does not
/// start with `package`, or else the innermost whose file does not start with
/// `hidden`, or else None.
py::object findCaller(py::handle root, py::handle package, py::handle hidden);

} // namespace halocline::python

#endif // HALOCLINE_PYTHON_FRAMES_H
