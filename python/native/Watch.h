// The parts of watching a trace's Python values that have to be quick.

#ifndef HALOCLINE_PYTHON_WATCH_H
#define HALOCLINE_PYTHON_WATCH_H

#include "Interpreter.h"

namespace halocline::python {

/// Calls `function`. Gives its result, and the `id` of each code object that
/// ran on this thread meanwhile.
py::tuple recordCalls(py::handle function);

/// Calls `function`, which runs none of the user's code, out of the sight of
/// `recordCalls`: under its hook, Python runs at half its speed. It stays in
/// sight if `sys.setprofile` or `sys.settrace` has set a hook too.
py::object callUnrecorded(py::handle function, const py::tuple &arguments);

/// The first of the readings that has changed, or None. Each is a `Reading` of
/// _trace/watch.py, and `given` holds the arguments of the call.
py::object findChange(const py::tuple &readings, const py::tuple &given);

} // namespace halocline::python

#endif // HALOCLINE_PYTHON_WATCH_H
