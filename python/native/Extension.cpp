// The module `halocline._native`; _native.pyi describes it to Python.

#include "Frames.h"
#include "Program.h"
#include "Watch.h"
#include "XlaHandler.h"

#include <pybind11/stl.h>

#include <cstdlib>
#include <unordered_map>

using namespace halocline::python;

namespace {

/// Sends each call of one stencil to the program for its signature.
class Dispatcher {
public:
  Dispatcher(py::type fieldType, py::function expand, py::object compile)
      : flattener(std::move(fieldType), std::move(expand)),
        compile(std::move(compile)) {}

  py::object call(const py::tuple &given) {
    Arguments arguments = flattener.flatten(given);
    // Someone who has met a NaN sets this, and calls the same stencil again.
    if (const char *debug = std::getenv("HALOCLINE_DEBUG"))
      arguments.signature.append("debug=").append(debug);
    // Other threads may add entries meanwhile, which moves no element. They
    // may also replace this one's tuple.
    Compiled &entry = compiled[arguments.signature];
    py::tuple made = entry.made;
    py::object change = py::none();
    if (made.size() > kReadings)
      change = findChange(made[kReadings], given);
    if (!made.empty() && change.is_none()) {
      entry.changesInARow = 0;
    } else {
      py::object outdated = py::none();
      if (!made.empty())
        outdated = py::make_tuple(made, change, ++entry.changesInARow);
      entry.made = made =
          callPython(compile, given, describe(arguments), outdated);
    }
    py::tuple results = made[kProgram].cast<Program &>().run(arguments);
    py::object finish = made[kFinish];
    return finish.is_none() ? py::none() : callPython(finish, results);
  }

  py::list inspect(const py::tuple &given) const {
    return describe(flattener.flatten(given));
  }

  /// A stencil and its dispatcher hold each other, which Python must see.
  static void enableCollection(PyHeapTypeObject *heapType) {
    PyTypeObject &type = heapType->ht_type;
    type.tp_flags |= Py_TPFLAGS_HAVE_GC;
    type.tp_traverse = [](PyObject *self, visitproc visit, void *arg) {
      Py_VISIT(Py_TYPE(self));
      if (!py::detail::is_holder_constructed(self))
        return 0;
      const auto &dispatcher = py::handle(self).cast<const Dispatcher &>();
      Py_VISIT(dispatcher.compile.ptr());
      for (const auto &[signature, entry] : dispatcher.compiled)
        Py_VISIT(entry.made.ptr());
      return dispatcher.flattener.traverse(visit, arg);
    };
  }

private:
  /// The members of a `_Compiled` of _stencil.py that a call uses.
  enum : size_t { kProgram, kFinish, kReadings };

  struct Compiled {
    /// Empty until a trace has succeeded.
    py::tuple made;
    /// The latest calls that have all found a Python value changed.
    int64_t changesInARow = 0;
  };

  static py::list describe(const Arguments &arguments) {
    py::list facts;
    for (const Argument &argument : arguments.values) {
      if (const auto *field = std::get_if<FieldArgument>(&argument))
        facts.append(py::make_tuple(field->order, field->step, field->group,
                                    field->sameAs, field->readOnly));
      else
        facts.append(py::none());
    }
    return facts;
  }

  Flattener flattener;
  py::object compile;
  std::unordered_map<std::string, Compiled> compiled;
};

View deviceView(uintptr_t address, int32_t type,
                const std::vector<int64_t> &shape,
                const std::vector<int64_t> &strides, bool readOnly,
                int32_t device, int32_t ordinal, uintptr_t stream,
                py::object owner) {
  if (shape.size() > kMostDimensions || strides.size() != shape.size())
    raise(HC_ERROR_ARGUMENT,
          "an array has up to 4 extents and as many strides");
  hc_array array = {};
  array.struct_size = sizeof(array);
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the protocols give integers.
  array.data = reinterpret_cast<void *>(address);
  array.type = type;
  array.device = device;
  array.read_only = readOnly;
  array.rank = static_cast<int32_t>(shape.size());
  for (int32_t i = 0; i < array.rank; ++i)
    setDimension(array, i, shape[i], strides[i]);
  return {array, ordinal, stream, std::move(owner)};
}

py::tuple allocate(int32_t device, int32_t ordinal, size_t size) {
  hc_memory *memory = nullptr;
  check(withoutGil(
      [&] { return hc_memory_create(device, ordinal, size, &memory); }));
  py::capsule owner(memory, [](void *handle) {
    hc_memory_release(static_cast<hc_memory *>(handle));
  });
  return py::make_tuple(owner,
                        reinterpret_cast<uintptr_t>(hc_memory_data(memory)));
}

void copy(py::handle target, py::handle source) {
  std::optional<View> to = viewOf(target), from = viewOf(source);
  if (!to || !from)
    raise(HC_ERROR_ARGUMENT,
          "an array is misaligned or of an unsupported type");
  // Only CUDA has streams, and its share of such a copy goes through the host.
  if (to->array.device != from->array.device &&
      std::min(to->array.device, from->array.device) != HC_CPU) {
    const View &onCuda = to->array.device == HC_CUDA ? *to : *from;
    check(hc_cuda_stream_wait(onCuda.ordinal, nullptr,
                              streamHandle(onCuda.stream)));
    to->stream = from->stream = 0;
  }
  uintptr_t stream = to->stream != 0 ? to->stream : from->stream;
  if (from->stream != 0 && from->stream != stream)
    check(hc_cuda_stream_wait(from->ordinal, streamHandle(stream),
                              streamHandle(from->stream)));
  check(withoutGil([&, &to = *to, &from = *from] {
    return hc_array_copy(&to.array, &from.array, streamHandle(stream));
  }));
}

py::str emit(const std::string &text, const std::string &target,
             const std::string &form) {
  hc_compile_options options = {};
  options.struct_size = sizeof(options);
  options.target = target.c_str();
  char *output = nullptr;
  check(withoutGil(
      [&] { return hc_emit(text.c_str(), &options, form.c_str(), &output); }));
  std::unique_ptr<char, void (*)(char *)> owner(output, hc_text_release);
  return decode(output);
}

void defineDevices(py::module_ &module) {
  module.def("cuda_device_count", [] {
    int32_t count = 0;
    check(hc_cuda_device_count(&count));
    return count;
  });
  module.def("opencl_device_count", [] {
    int32_t count = 0;
    check(hc_opencl_device_count(&count));
    return count;
  });
  module.def("cuda_target", [](int32_t ordinal) {
    std::array<char, 16> target = {};
    check(hc_cuda_target(ordinal, target.data()));
    return std::string(target.data());
  });
  module.def("cuda_pointer_device", [](uintptr_t address) {
    int32_t ordinal = 0;
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the protocols give integers.
    check(hc_cuda_pointer_device(reinterpret_cast<void *>(address), &ordinal));
    return ordinal;
  });
  module.def("cuda_stream_wait",
             [](int32_t ordinal, uintptr_t waiter, uintptr_t stream) {
               check(hc_cuda_stream_wait(ordinal, streamHandle(waiter),
                                         streamHandle(stream)));
             });
}

void defineXla(py::module_ &module) {
  using namespace halocline::xla;
  module.def("xla_handler", [](bool onDevice) {
    return py::capsule(
        reinterpret_cast<void *>(onDevice ? handleOnCuda : handleOnHost));
  });
  module.def("xla_prepare", [](const std::string &key, const std::string &text,
                               int32_t device) {
    check(withoutGil([&] { return prepare(key, text, device); }));
  });
  module.def("xla_forget", forget);
}

} // namespace

PYBIND11_MODULE(_native, module) {
  module.def("version", hc_version);
  module.def("emit", emit);
  module.def("allocate", allocate);
  module.def("copy", copy);
  module.def("import_tensor", importTensor);
  module.def("export_tensor", exportTensor);
  module.def("record_calls", recordCalls);
  module.def("call_unrecorded", callUnrecorded);
  module.def("find_change", findChange);
  module.def("find_caller", findCaller);
  defineDevices(module);
  defineXla(module);

  py::class_<View>(module, "View").def(py::init(&deviceView));
  py::class_<Decomposition, std::shared_ptr<Decomposition>>(module,
                                                            "Decomposition")
      .def(py::init<int64_t, std::array<int64_t, 2>, std::array<int64_t, 2>,
                    std::optional<std::array<int64_t, 2>>>(),
           py::arg("communicator"), py::arg("low"), py::arg("high"),
           py::arg("holes_in") = py::none())
      .def("refuse", &Decomposition::refuse);
  py::class_<Operand>(module, "Operand")
      .def(py::init<int64_t, int32_t, py::object, py::tuple,
                    std::shared_ptr<Decomposition>>());
  py::class_<Program, std::shared_ptr<Program>>(module, "Program")
      .def(py::init<const std::string &, const std::string &, bool>(),
           py::arg("text"), py::arg("target"), py::arg("tune") = false)
      .def("save", &Program::save);
  py::class_<Dispatcher>(module, "Dispatcher",
                         py::custom_type_setup(Dispatcher::enableCollection))
      .def(py::init<py::type, py::function, py::object>())
      .def("call", &Dispatcher::call)
      .def("inspect", &Dispatcher::inspect);
}
