// Cuts an array to a field's interior and halos, or refuses one that lacks
// them.

#include "Runtime/Interior.h"

using namespace halocline;

/// As on a grid, faces outnumber cells unless the axis is joined at its end.
static bool hasLastFace(const ArrayDimension &dimension) {
  return dimension.location == 'f' && dimension.ruleLow != RuleKind::Periodic &&
         dimension.ruleHigh != RuleKind::Periodic &&
         dimension.ruleHigh != RuleKind::FoldU;
}

static bool isIndex(int64_t number) {
  return -kBeyondAll < number && number < kBeyondAll;
}

Array halocline::cutToInterior(const Arguments &arguments, const Entry &entry,
                               int32_t index, Array array, const int64_t *lower,
                               const Interior &interior) {
  const Parameter &field = entry.parameters[index];
  if (field.whole || findDefect(array) ||
      static_cast<size_t>(array.rank) != field.dimensions.size())
    return array;
  for (int i = 0; i < array.rank; ++i) {
    const ArrayDimension &dimension = field.dimensions[i];
    int axis = dimension.axis;
    if (axis >= interior.axes)
      continue;
    int64_t low = interior.low[axis], high = interior.high[axis];
    if (!isIndex(low) || !isIndex(high) || !isIndex(lower[i]) ||
        !isIndex(array.extents[i]))
      arguments.refuse(index, {"has a bound along ", axisName(axis),
                               " that is past the limit of 2^58"});
    if (high < low)
      refuseCall(entry, {"the interior along ", axisName(axis), " starts at ",
                         low, ", but its last cell is ", high - 1});
    bool hasFace = hasLastFace(dimension) && !interior.continues[axis];
    int64_t from = low - dimension.haloLow;
    int64_t end = high + hasFace + dimension.haloHigh;
    if (from < end && (from < lower[i] || end > lower[i] + array.extents[i]))
      arguments.refuse(
          index,
          {"has the indices ",
           lower[i],
           " to ",
           lower[i] + array.extents[i] - 1,
           " along ",
           axisName(axis),
           ", but needs ",
           from,
           " to ",
           end - 1,
           ": the cells ",
           low,
           " to ",
           high - 1,
           hasFace ? ", the face after them," : "",
           " and halos of ",
           dimension.haloLow,
           " and ",
           dimension.haloHigh,
           ("; widen its halo, or correct its lower bound (that of a Fortran "
            "section is 1)")});
    if (from < end)
      array.data += static_cast<uint64_t>(from - lower[i]) * array.strides[i];
    array.extents[i] = end - from;
  }
  return array;
}
