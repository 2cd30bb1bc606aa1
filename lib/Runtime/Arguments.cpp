// Checks each argument when it is bound, and all of them together before a run.

#include "Runtime/Arguments.h"

#include "Runtime/Overlap.h"
#include "Runtime/Platform.h"

#include <algorithm>
#include <cstring>

using namespace halocline;

const char *halocline::axisName(int axis) {
  static constexpr const char *names[] = {"x", "y", "z", "n"};
  return names[axis];
}

void halocline::refuseCall(const Entry &entry,
                           std::initializer_list<Piece> pieces) {
  fail(Fault::Argument,
       {entry.source, entry.source.empty() ? "" : ": ", "in the call of '",
        entry.name, "', ", concat(pieces)});
}

Arguments::Arguments(Frame &frame)
    : frame(frame), parameters(frame.plan.entry.parameters),
      arrays(parameters.size()), bound(parameters.size()),
      layouts(parameters.size()) {
  spans.reserve(parameters.size());
}

uintptr_t Arguments::firstAddress() const {
  for (size_t id = 0; id < parameters.size(); ++id)
    if (parameters[id].isField && !arrays[id].isEmpty())
      return arrays[id].data;
  return 0;
}

std::string Arguments::describe(int32_t index) const {
  const std::string &name = parameters[index].name;
  return name.empty() ? concat({"argument ", index}) : "'" + name + "'";
}

void Arguments::refuse(int32_t index,
                       std::initializer_list<Piece> pieces) const {
  refuseCall(frame.plan.entry, {describe(index), " ", concat(pieces)});
}

void Arguments::unbind(int32_t index) {
  if (index < 0 || static_cast<size_t>(index) >= parameters.size())
    refuseCall(frame.plan.entry, {"there is no argument ", index, ": it takes ",
                                  parameters.size(), ", counted from 0"});
  boundCount -= bound[index];
  bound[index] = false;
}

static bool isIdentical(const Array &a, const Array &b) {
  return a.data == b.data && a.type == b.type && a.device == b.device &&
         a.readOnly == b.readOnly && a.rank == b.rank &&
         a.extents == b.extents && a.strides == b.strides;
}

void Arguments::setArray(int32_t index, const Array &array) {
  unbind(index);
  if (!parameters[index].isField)
    refuse(index, {"must be a number, but an array was given"});
  // Most calls bind the very array that passed these checks the last time.
  if (Array &held = arrays[index]; !held.data || !isIdentical(held, array)) {
    checkArray(index, array);
    if (!held.isSameView(array)) {
      arraysChanged = true;
      sizesChanged |= held.extents != array.extents;
    }
    held = array;
  }
  bound[index] = true;
  ++boundCount;
}

void Arguments::bindNumber(int32_t index, uint64_t slot) {
  if (frame.numbers[index] != slot) {
    frame.numbers[index] = slot;
    numbersChanged = true;
    sizesChanged |= parameters[index].type >= ElementType::I32;
  }
  bound[index] = true;
  ++boundCount;
}

void Arguments::setLike(const Arguments &other,
                        const std::vector<Array> &given) {
  for (int32_t id = 0; id < static_cast<int32_t>(parameters.size()); ++id) {
    if (parameters[id].isField) {
      setArray(id, given[id]);
    } else {
      unbind(id);
      bindNumber(id, other.frame.numbers[id]);
    }
  }
}

template <typename T>
static uint64_t slotOf(T number) {
  uint64_t slot = 0;
  std::memcpy(&slot, &number, sizeof number);
  return slot;
}

void Arguments::setFloat(int32_t index, double value) {
  unbind(index);
  ElementType type = parameters[index].type;
  if (parameters[index].isField)
    refuse(index, {"must be an array, but a number was given"});
  if (type >= ElementType::I32)
    refuse(index, {"must be ", nameOf(type),
                   ", but a floating-point number was given"});
  bindNumber(index, type == ElementType::F32 ? slotOf(static_cast<float>(value))
                                             : slotOf(value));
}

void Arguments::setInteger(int32_t index, int64_t value) {
  unbind(index);
  ElementType type = parameters[index].type;
  if (parameters[index].isField || type < ElementType::I32)
    return setFloat(index, static_cast<double>(value));
  if ((type == ElementType::I32 && value != static_cast<int32_t>(value)) ||
      (type == ElementType::Bool && value != 0 && value != 1))
    refuse(index, {"is ", value, ", which does not fit in ", nameOf(type)});
  bindNumber(index, value);
}

/// What to change when `array` lacks a stride that the code has built in.
static std::string strideRemedy(const Array &array,
                                const Parameter &parameter) {
  int unit = 0;
  while (unit < array.rank &&
         !(array.moves(unit) && array.strides[unit] == sizeOf(array.type)))
    ++unit;
  std::string strides;
  for (int i = 0; i < array.rank; ++i)
    strides += concat({i ? ", " : "", i == unit ? "1" : "?"});
  bool isDense = unit < array.rank;
  const char *order = isDense && unit == 0     ? "F"
                      : unit == array.rank - 1 ? "C"
                                               : "A";
  return concat({isDense ? concat({"this array is contiguous along ",
                                   axisName(parameter.dimensions[unit].axis),
                                   ", so compile for that"})
                         : "pass a contiguous copy, or compile for any strides",
                 ", with hc.FieldType(order=\"", order,
                 "\") in Python or strides = [", strides, "] in MLIR"});
}

void Arguments::checkArray(int32_t index, const Array &array) const {
  const Parameter &parameter = parameters[index];
  if (array.type != parameter.type)
    refuse(index, {"must hold ", nameOf(parameter.type), ", but holds ",
                   nameOf(array.type)});
  if (static_cast<size_t>(array.rank) != parameter.dimensions.size())
    refuse(index, {"must have rank ", parameter.dimensions.size(),
                   ", but has rank ", array.rank});
  if (array.device != frame.plan.module.target)
    refuse(index,
           {array.device == Device::Cpu ? "is in CPU memory" : "is on ",
            array.device == Device::Cpu ? "" : nameOf(array.device),
            ", but the module runs on ", nameOf(frame.plan.module.target)});
  if (const char *defect = findDefect(array))
    refuse(index, {defect, ", with shape ", array.shapeText(),
                   " and strides of ", array.stridesText(), " bytes"});
  if (array.readOnly && frame.plan.written[index])
    refuse(index, {"is written, but its array is read-only"});

  int64_t size = sizeOf(array.type);
  uintptr_t offsets = array.isEmpty() ? 0 : array.data;
  for (int i = 0; i < array.rank; ++i)
    offsets |= array.moves(i) ? array.strides[i] : 0;
  if (offsets & (size - 1))
    refuse(index, {"is misaligned: its address and strides must be multiples "
                   "of ",
                   size, " bytes; pass an aligned copy"});

  for (int i = 0; i < array.rank; ++i) {
    const ArrayDimension &wanted = parameter.dimensions[i];
    int64_t interior = array.extents[i] - wanted.haloLow - wanted.haloHigh;
    if (wanted.extent == kDynamic ? interior < 0 : interior != wanted.extent)
      refuse(index,
             {"has ", array.extents[i], " points along ", axisName(wanted.axis),
              ", but needs ", wanted.extent == kDynamic ? "at least " : "",
              std::max<int64_t>(wanted.extent, 0) + wanted.haloLow +
                  wanted.haloHigh,
              ", counting halos of ", wanted.haloLow, " and ",
              wanted.haloHigh});
    if (wanted.stride != kDynamic && array.moves(i) &&
        array.strides[i] != wanted.stride * size)
      refuse(index,
             {"has a stride of ", array.strides[i], " bytes along ",
              axisName(wanted.axis), ", but the module was compiled for ",
              wanted.stride * size, "; ", strideRemedy(array, parameter)});
  }
}

void Arguments::checkPairs() {
  auto count = static_cast<int32_t>(parameters.size());
  std::fill(layouts.begin(), layouts.end(), decltype(layouts)::value_type());
  for (int32_t index = 0; index < count; ++index) {
    const Parameter &parameter = parameters[index];
    const Array &array = arrays[index];
    if (parameter.sameAs != kNone &&
        !array.isSameView(arrays[parameter.sameAs]))
      refuse(index, {"must be the same array as ", describe(parameter.sameAs),
                     ", as it was when the module was compiled; to pass two, "
                     "compile with an hc.FieldType for each in Python, or "
                     "without stencil.same_as in MLIR"});
    for (int i = 0; i < array.rank; ++i) {
      if (!array.moves(i))
        continue;
      int axis = parameter.dimensions[i].axis;
      int64_t stride = array.strides[i] / sizeOf(array.type);
      SharedStride &shared = layouts[frame.plan.layoutLeader[index]][axis];
      if (shared.witness == kNone)
        shared = {stride, index};
      else if (shared.stride != stride)
        refuse(index,
               {"has a stride of ", stride, " elements along ", axisName(axis),
                " and ", describe(shared.witness), " has ", shared.stride,
                (", but the module was compiled for equal strides; allocate "
                 "both with the same bounds, or compile without that promise: "
                 "in MLIR take 'layout' out of their types, and in Python "
                 "export them again")});
    }
  }
  for (const Swap &swap : frame.plan.swaps) {
    if (std::max(swap.first, swap.second) >= count)
      continue;
    const Array &a = arrays[swap.first], &b = arrays[swap.second];
    if (!a.isLike(b))
      refuse(swap.first,
             {"and ", describe(swap.second),
              " are swapped, so they must be alike, but have shapes ",
              a.shapeText(), " and ", b.shapeText(), " and strides of ",
              a.stridesText(), " and ", b.stridesText(),
              " bytes; allocate both with the same bounds"});
  }
}

void Arguments::checkOverlap() {
  const std::vector<bool> &written = frame.plan.written;
  spans.clear();
  for (int32_t index = 0; index < static_cast<int32_t>(arrays.size());
       ++index) {
    const Array &array = arrays[index];
    if (!parameters[index].isField || parameters[index].sameAs != kNone ||
        array.isEmpty())
      continue;
    spans.push_back({array.begin(), array.end(), index});
    if (written[index] && findSelfOverlap(array) != Overlap::No)
      refuse(index, {"is written, but with strides of ", array.stridesText(),
                     " bytes its elements overlap one another; pass a copy"});
  }
  std::sort(spans.begin(), spans.end(),
            [](const Span &a, const Span &b) { return a.begin < b.begin; });
  for (auto a = spans.begin(); a != spans.end(); ++a) {
    for (auto b = a + 1; b != spans.end() && b->begin < a->end; ++b) {
      auto [target, other] = written[a->index] ? std::pair(a->index, b->index)
                                               : std::pair(b->index, a->index);
      if (!written[target])
        continue;
      if (arrays[target].isSameView(arrays[other]))
        refuse(target, {"is written and overlaps ", describe(other),
                        ": they are one array, but the module was compiled for "
                        "two; pass a copy, or make them one field (equal "
                        "options in Python, stencil.same_as in MLIR)"});
      Overlap overlap = findOverlap(arrays[target], arrays[other]);
      if (overlap != Overlap::No)
        refuse(target,
               {"is written and ",
                overlap == Overlap::Yes ? "partly overlaps " : "may overlap ",
                describe(other), "; pass a copy of one of them"});
    }
  }
}

void Arguments::describeBuffers() {
  for (int32_t index = 0; index < static_cast<int32_t>(arrays.size());
       ++index) {
    const Array &array = arrays[index];
    Buffer &buffer = frame.buffers[index] = Buffer();
    buffer.home = index;
    buffer.type = array.type;
    buffer.origin = array.data;
    frame.extents[index] = {1, 1, 1, 1};
    for (int i = 0; i < array.rank; ++i) {
      const ArrayDimension &dimension = parameters[index].dimensions[i];
      int axis = dimension.axis;
      // Where the array's own stride leads nowhere, the code's is the true one.
      int64_t stride =
          dimension.stride != kDynamic
              ? dimension.stride
              : layouts[frame.plan.layoutLeader[index]][axis].stride;
      buffer.hasAxis[axis] = true;
      buffer.strides[axis] = stride;
      buffer.box.low[axis] = -dimension.haloLow;
      buffer.box.high[axis] =
          std::max<int64_t>(array.extents[i], 1) - dimension.haloLow;
      buffer.origin += static_cast<uint64_t>(dimension.haloLow) * stride *
                       sizeOf(array.type);
      frame.extents[index][axis] =
          array.extents[i] - dimension.haloLow - dimension.haloHigh;
    }
  }
}

void Arguments::check() {
  if (boundCount != bound.size())
    refuse(static_cast<int32_t>(std::find(bound.begin(), bound.end(), false) -
                                bound.begin()),
           {"has not been set"});
  if (!arraysChanged)
    return;
  checkPairs();
  checkOverlap();
  describeBuffers();
}
