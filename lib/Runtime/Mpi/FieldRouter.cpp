// Each cell of a padded field has one owner. A rank's other cells are copies,
// and a periodic or folded halo is a copy too: so each takes its value from the
// owner of its source, however many ranks away that is.
//
// A cell is 0 if it belongs to a hole, or if its source does.
//
// A transposed exchange takes the same way back, for one pass of a fill.

#include "Runtime/Mpi/FieldRouter.h"

#include "Runtime/Locals.h"

#include <algorithm>

using namespace halocline;
using namespace halocline::mpi;

Strip Strip::withSourcesIn(int64_t low, int64_t high) const {
  int64_t first =
      std::max<int64_t>(step > 0 ? low - source : source + 1 - high, 0);
  int64_t end = std::min(step > 0 ? high - source : source + 1 - low, count);
  Strip part = *this;
  part.target += first;
  part.source += first * step;
  part.count = end - first;
  return part;
}

FieldRouter::FieldRouter(BufferId id, bool isFilled, const Frame &frame,
                         const Decomposition &decomposition)
    : decomposition(decomposition) {
  const Entry &entry = frame.plan.entry;
  BufferId model = modelOf(entry, id);
  if (model == kNone) {
    const Scratch &scratch = entry.scratch[id - entry.parameters.size()];
    for (size_t i = 0; i < scratch.axes.size(); ++i) {
      int64_t margin = scratch.axes[i] == kBatchAxis
                           ? 0
                           : entry.scratchMargin[scratch.axes[i]];
      lines[scratch.axes[i]] = {true, frame.value(scratch.ranges[i].low),
                                frame.value(scratch.ranges[i].high), margin,
                                margin};
    }
    return;
  }
  const Quad &extents = frame.extents[model];
  isFilled &= std::count(extents.begin(), extents.end(), 0) == 0;
  for (const ArrayDimension &dimension : entry.parameters[model].dimensions) {
    if (!frame.buffers[id].hasAxis[dimension.axis])
      continue;
    int64_t extent = extents[dimension.axis];
    lines[dimension.axis] = {true,
                             -dimension.haloLow,
                             extent + dimension.haloHigh,
                             dimension.haloLow,
                             dimension.haloHigh,
                             extent,
                             dimension.location == 'f',
                             entry.parameters[model].whole,
                             isFilled ? dimension.ruleLow : RuleKind::None,
                             isFilled ? dimension.ruleHigh : RuleKind::None};
  }
  // The fill's kernel has wrapped the axes that are not split, except that it
  // leaves x to a fold.
  for (int axis : {kX, kY})
    if (!entry.split[axis] && !lines[kY].folds())
      lines[axis].ruleLow = lines[axis].ruleHigh = RuleKind::None;
}

void FieldRouter::keepOnly(const Margin &margin) {
  for (int axis : {kX, kY}) {
    Line &line = lines[axis];
    line.marginLow = std::min(line.marginLow, margin.low[axis]);
    line.marginHigh = std::min(line.marginHigh, margin.high[axis]);
  }
}

void FieldRouter::aimAt(const std::vector<Box> &boxes, bool isFirstWindow) {
  wanted = boxes;
  holdsOwn = isFirstWindow;
}

void FieldRouter::keepOnly(Transposed pass) {
  for (int axis : {kX, kY}) {
    Line &line = lines[axis];
    line.marginLow = line.marginHigh = 0;
    bool wraps =
        pass == (axis == kX ? Transposed::PeriodicX : Transposed::PeriodicY);
    for (RuleKind *rule : {&line.ruleLow, &line.ruleHigh})
      if (*rule == RuleKind::Periodic ? !wraps : pass != Transposed::Fold)
        *rule = RuleKind::None;
  }
  if (pass == Transposed::Fold && lines[kX].exists) {
    lines[kX].low = 0;
    lines[kX].high = lines[kX].extent;
  }
}

Round FieldRouter::roundOf(const Strips &strips, Transposed pass) const {
  int axis = pass == Transposed::PeriodicX ? kX : kY;
  int64_t distance = strips[axis].target - strips[axis].source;
  // A fold has one image of a cell at most.
  if (pass == Transposed::Fold || distance == 0)
    return {};
  return {distance > 0, std::abs(distance) / lines[axis].extent};
}

/// The longest strip from `index` that ends by `end`.
Strip FieldRouter::findStrip(int axis, int64_t index, int64_t end,
                             bool reversed) const {
  const Line &line = lines[axis];
  int64_t extent = line.extent;
  Strip strip{index, index, end - index};
  auto limit = [&](int64_t count) {
    if (count > 0)
      strip.count = std::min(strip.count, count);
  };
  limit(-index);
  limit(extent - index);

  RuleKind rule = index < 0         ? line.ruleLow
                  : index >= extent ? line.ruleHigh
                                    : RuleKind::None;
  if (rule == RuleKind::Periodic) {
    strip.source = (index % extent + extent) % extent;
    limit(extent - strip.source);
  } else if (rule >= RuleKind::FoldU) {
    strip.source = 2 * extent - 1 - index - line.foldsOnRow();
    strip.step = -1;
    strip.isFolded = true;
  } else if (line.folds() && line.foldsOnRow() && lines[kX].exists) {
    strip.isPivot = index == extent - 1;
    limit(extent - 1 - index);
  }

  if (axis == kX && lines[kY].folds()) {
    strip.isSecondHalf = strip.source >= extent / 2;
    limit(extent / 2 - strip.source);
  }
  if (reversed && line.onFaces && strip.source == 0) {
    limit(1);
  } else if (reversed) {
    strip.source = extent - strip.source - !line.onFaces;
    strip.step = -1;
  }

  strip.home = decomposition.ownerOf(axis, index);
  if (decomposition.hasHoles())
    limit(decomposition.ownedHigh(axis, strip.home) - index);
  strip.owner = decomposition.ownerOf(axis, strip.source);
  limit(strip.step > 0
            ? decomposition.ownedHigh(axis, strip.owner) - strip.source
            : strip.source + 1 - decomposition.ownedLow(axis, strip.owner));
  return strip;
}

/// `reversed` gives the sources along x of the rows that a fold writes.
std::vector<Strip> FieldRouter::findStrips(int axis, int32_t part,
                                           bool reversed) const {
  const Line &line = lines[axis];
  if (reversed && !lines[kY].folds())
    return {};
  if (!line.exists)
    return {{0, 0, 1, 1, part, part}};
  int64_t index =
      std::max(line.low, decomposition.ownedLow(axis, part) - line.marginLow);
  int64_t end = std::min(line.high,
                         decomposition.ownedHigh(axis, part) + line.marginHigh);
  if (!wanted.empty()) {
    index = std::max(line.low, wanted[part].low[axis]);
    end = std::min(line.high, wanted[part].high[axis]);
  } else if (line.isWhole) {
    index = line.low;
    end = line.high;
  }
  std::vector<Strip> strips;
  for (; index < end; index += strips.back().count)
    strips.push_back(findStrip(axis, index, end, reversed));
  return strips;
}

std::vector<int32_t> FieldRouter::findTakers(int axis) const {
  auto takes = [&](int32_t part, bool reversed) {
    std::vector<Strip> strips = findStrips(axis, part, reversed);
    return std::any_of(strips.begin(), strips.end(), [&](const Strip &strip) {
      return strip.owner == decomposition.here[axis];
    });
  };
  std::vector<int32_t> takers;
  for (int32_t part = 0; part < decomposition.parts(axis); ++part)
    if (takes(part, false) || (axis == kX && takes(part, true)) ||
        (!lines[axis].exists && decomposition.hasHoles()))
      takers.push_back(part);
  return takers;
}

int32_t FieldRouter::holderOf(const Place &place) const {
  int32_t rank = decomposition.rankAt(place);
  return rank != kNone ? rank
                       : decomposition.firstWith(
                             place, {lines[kX].exists, lines[kY].exists});
}

int32_t FieldRouter::giverOf(const Strips &strips) const {
  if (holderOf({strips[kX].home, strips[kY].home, 0}) == kNone)
    return kNone;
  return holderOf({strips[kX].owner, strips[kY].owner, 0});
}

std::vector<int32_t> FieldRouter::findOrphans(const Strips &strips) const {
  std::vector<int32_t> orphans;
  int lacking = lines[kX].exists ? kY : kX;
  if (lines[lacking].exists || !decomposition.hasHoles())
    return orphans;
  Place taker = decomposition.here;
  Place source = {strips[kX].owner, strips[kY].owner, 0};
  for (int32_t part = 0; part < decomposition.parts(lacking); ++part) {
    taker[lacking] = source[lacking] = part;
    if (decomposition.rankAt(taker) == kNone &&
        decomposition.rankAt(source) != kNone &&
        holderOf(taker) == decomposition.communicator.rank())
      orphans.push_back(decomposition.rankAt(source));
  }
  return orphans;
}
