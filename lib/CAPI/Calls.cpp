// The C interface to calls.

#include "CAPI/Descriptors.h"
#include "Runtime/Call.h"
#include "Runtime/Cpu/Pool.h"
#include "Runtime/Interior.h"

using namespace halocline;
using namespace halocline::capi;

struct hc_call : Call {
  using Call::Call;
  /// By axis: whether the grid goes on past this rank's share.
  std::array<bool, kNumAxes> continues = {};
};

hc_status hc_call_create(const hc_module *module, const char *entry,
                         hc_call **call) {
  return guarded([&] {
    nonNull(call, "call");
    nonNull(module, "module");
    *call =
        new hc_call(module->program, nonNull(entry, "entry"), module->tuner);
  });
}

void hc_call_release(hc_call *call) { delete call; }

hc_status hc_call_set_array(hc_call *call, int32_t index,
                            const hc_array *array) {
  return guarded([&] {
    nonNull(call, "call")->set([&](Arguments &arguments) {
      arguments.unbind(index);
      arguments.setArray(index, readArray(array, "array"));
    });
  });
}

/// A stride that leads to no element usually goes unchecked. Here it is the
/// only sign of a component, for which gfortran 12 gives a pointer the wrong
/// address.
static void refuseGaps(const Arguments &arguments, const Parameter &field,
                       int32_t index, const Array &array) {
  if (field.whole || array.type != field.type || array.isEmpty() ||
      static_cast<size_t>(array.rank) != field.dimensions.size())
    return;
  for (int i = 0; i < array.rank; ++i)
    if (field.dimensions[i].stride == 1 && array.extents[i] == 1 &&
        array.strides[i] != sizeOf(array.type))
      arguments.refuse(index,
                       {"has gaps along ", axisName(field.dimensions[i].axis),
                        (", as a component of an array of structures "
                         "does; pass a contiguous copy")});
}

hc_status hc_call_set_array_within(hc_call *call, int32_t index,
                                   const hc_array *array, const int64_t *lower,
                                   int32_t axes, const int64_t *low,
                                   const int64_t *high) {
  return guarded([&] {
    nonNull(call, "call")->set([&](Arguments &arguments) {
      arguments.unbind(index);
      const Entry &entry = call->plan().entry;
      if (axes < 1 || axes > kNumAxes)
        refuseCall(entry,
                   {"the interior needs a low and a high bound along each "
                    "of 1 to 3 axes, and an array a lower bound for each "
                    "dimension"});
      Interior interior = {axes, {}, {}, call->continues};
      std::copy_n(nonNull(low, "low"), axes, interior.low.begin());
      std::copy_n(nonNull(high, "high"), axes, interior.high.begin());
      Array part =
          cutToInterior(arguments, entry, index, readArray(array, "array"),
                        nonNull(lower, "lower"), interior);
      refuseGaps(arguments, entry.parameters[index], index, part);
      arguments.setArray(index, part);
    });
  });
}

hc_status hc_call_set_float(hc_call *call, int32_t index, double value) {
  return guarded([&] {
    nonNull(call, "call")->set([&](Arguments &arguments) {
      arguments.setFloat(index, value);
    });
  });
}

hc_status hc_call_set_int(hc_call *call, int32_t index, int64_t value) {
  return guarded([&] {
    nonNull(call, "call")->set([&](Arguments &arguments) {
      arguments.setInteger(index, value);
    });
  });
}

hc_status hc_call_set_threads(hc_call *call, int32_t threads) {
  return guarded([&] {
    if (threads < 0 || threads > cpu::kMostThreads)
      fail(Fault::Argument, {"the number of threads must be from 0 to ",
                             cpu::kMostThreads, ", but is ", threads});
    nonNull(call, "call")->options.threads = threads;
  });
}

hc_status hc_call_set_device(hc_call *call, int32_t ordinal) {
  return guarded([&] {
    if (ordinal < kNone)
      fail(Fault::Argument,
           {"a device's ordinal must be -1 or more, but is ", ordinal});
    nonNull(call, "call")->options.ordinal = ordinal;
  });
}

hc_status hc_call_set_stream(hc_call *call, void *stream) {
  return guarded([&] { nonNull(call, "call")->options.stream = stream; });
}

hc_status hc_call_set_interrupt(hc_call *call, int32_t (*interrupted)(void *),
                                void *context) {
  return guarded([&] {
    Interrupt &interrupt = nonNull(call, "call")->interrupt;
    interrupt.callback = interrupted;
    interrupt.context = context;
  });
}

hc_status hc_call_settle(hc_call *call) {
  return guarded([&] { nonNull(call, "call")->settle(); });
}

hc_status hc_call_set_decomposition(hc_call *call,
                                    const hc_decomposition *decomposition) {
  return guarded([&] {
    nonNull(call, "call")
        ->decompose(nonNull(decomposition, "decomposition")->shared);
    const mpi::Decomposition &ranks = *decomposition->shared;
    for (int axis = 0; axis < kNumAxes; ++axis)
      call->continues[axis] = ranks.here[axis] + 1 < ranks.parts(axis);
  });
}

hc_status hc_call_run(hc_call *call) {
  return guarded([&] { nonNull(call, "call")->run(); });
}

hc_status hc_call_get_warnings(const hc_call *call, const char **text) {
  return guarded([&] {
    *nonNull(text, "text") = nonNull(call, "call")->warnings().c_str();
  });
}

hc_status hc_call_get_float(const hc_call *call, int32_t index, double *value) {
  return guarded([&] {
    *nonNull(value, "value") = nonNull(call, "call")->floatResult(index);
  });
}

hc_status hc_call_get_int(const hc_call *call, int32_t index, int64_t *value) {
  return guarded([&] {
    *nonNull(value, "value") = nonNull(call, "call")->integerResult(index);
  });
}
