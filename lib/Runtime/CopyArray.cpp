// Lets the host do any reordering, so that a device moves only long runs.

#include "Runtime/CopyArray.h"

#include "Module/Error.h"
#include "Runtime/Cuda/Copy.h"
#include "Runtime/HostMemory.h"

using namespace halocline;

static void checkArray(const Array &array, const char *role) {
  const char *defect = findDefect(array);
  if (!defect && array.device == Device::Cuda && !array.isEmpty()) {
    cuda::ContextScope scope(kNone, nullptr, array.data);
    defect = cuda::findDeviceDefect(array);
  }
  if (defect)
    fail(Fault::Argument, {"the ", role, " of the copy ", defect});
}

/// One array is on a device. The other is there too, or packed on the host.
static void copyOnStream(const Array &to, const Array &from, void *handle) {
  auto stream = static_cast<cuda::CUstream>(handle);
  uintptr_t pointer = to.device == Device::Cuda ? to.data : from.data;
  // The default streams are those of the array's own device.
  int ordinal = reinterpret_cast<uintptr_t>(stream) > 2
                    ? kNone
                    : cuda::findOwner(pointer).value_or(kNone);
  cuda::ContextScope scope(ordinal, stream);
  try {
    cuda::queueCopy(to, from, stream);
  } catch (...) {
    cuda::driver().cuStreamSynchronize.unchecked(stream);
    throw;
  }
  cuda::driver().cuStreamSynchronize(stream);
}

static void copyChecked(Array to, Array from, void *stream) {
  bool mayOverlap = to.device == from.device && to.begin() < from.end() &&
                    from.begin() < to.end();
  if (to.device == Device::Cpu && from.device == Device::Cpu && !mayOverlap)
    return copyElements(to, from);

  Array &guide = from.device == Device::Cuda ? from : to;
  simplifyPair(guide, &guide == &to ? from : to);
  Array packed = packedLike(guide, 0, Device::Cpu);
  const Array &other = &guide == &to ? from : to;
  // Each of two devices has a default stream of its own to wait for.
  bool isDirect = other.device == Device::Cpu
                      ? other.isLike(packed)
                      : other.isLike(guide) && cuda::findOwner(to.data) ==
                                                   cuda::findOwner(from.data);
  if (isDirect && !mayOverlap)
    return copyOnStream(to, from, stream);

  HostMemory staging(packed.end());
  packed.data = staging.address();
  copyChecked(packed, from, stream);
  copyChecked(to, packed, stream);
}

void halocline::copyArray(Array to, Array from, void *stream) {
  if (to.type != from.type)
    fail(Fault::Argument, {"cannot copy ", nameOf(from.type),
                           " to an array of ", nameOf(to.type)});
  if (to.rank != from.rank || to.extents != from.extents)
    fail(Fault::Argument, {"cannot copy an array of shape ", from.shapeText(),
                           " to one of shape ", to.shapeText()});
  if (to.readOnly)
    fail(Fault::Argument, {"the destination of the copy is read-only"});
  checkArray(to, "destination");
  checkArray(from, "source");
  if (!to.isEmpty())
    copyChecked(to, from, stream);
}
