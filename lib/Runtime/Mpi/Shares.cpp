// Fits one rank's arrays into the global index space of a call.

#include "Runtime/Mpi/Shares.h"

#include <cstdlib>

using namespace halocline;
using namespace halocline::mpi;

/// FNV-1a, a word at a time.
template <typename... Numbers>
static void mix(uint64_t &hash, Numbers... numbers) {
  ((hash = (hash ^ static_cast<uint64_t>(numbers)) * 0x100000001b3), ...);
}

/// Kernels may differ between ranks, as their strides and processors do.
static void mixSteps(uint64_t &hash, const std::vector<Step> &steps) {
  for (const Step &step : steps) {
    if (const auto *loop = std::get_if<Loop>(&step.action)) {
      mix(hash, '(');
      mixSteps(hash, loop->body);
      mix(hash, ')');
    } else if (const auto *start = std::get_if<ExchangeStart>(&step.action)) {
      mix(hash, start->kind, start->transposed);
      if (start->kind != ExchangeStart::Kind::Copies)
        continue;
      mix(hash, start->filled, start->copied);
      for (const Operand &operand : start->pack.operands)
        mix(hash, operand.index);
      for (const Margin &margin : start->margins)
        mix(hash, margin.low[0], margin.high[0], margin.low[1], margin.high[1]);
    } else if (const auto *combine = std::get_if<Combine>(&step.action)) {
      mix(hash, 'c', combine->isSum);
    } else if (std::holds_alternative<Break>(step.action) ||
               std::holds_alternative<Inspect>(step.action) ||
               std::holds_alternative<Record>(step.action)) {
      mix(hash, step.action.index());
    }
  }
}

/// Each rank works out the others' windows and depths from its own expressions.
/// `exprs` has a hash of each of those.
static void mixWindows(uint64_t &hash, const std::vector<Step> &steps,
                       const std::vector<uint64_t> &exprs) {
  for (const Step &step : steps) {
    if (const auto *loop = std::get_if<Loop>(&step.action))
      mixWindows(hash, loop->body, exprs);
    else if (const auto *start = std::get_if<ExchangeStart>(&step.action))
      for (const ExchangeStart::Window &window : start->windows)
        mix(hash, window.field, window.isMirrored, exprs[window.x.low],
            exprs[window.x.high], exprs[window.y.low], exprs[window.y.high]);
  }
}

/// Equal for expressions that are built alike, wherever they stand in a list.
static std::vector<uint64_t> hashExprs(const Entry &entry) {
  std::vector<uint64_t> hashes;
  for (const Expr &expr : entry.exprs) {
    uint64_t hash = 1;
    mix(hash, expr.op, expr.value);
    for (int i = 0; i < 3; ++i)
      mix(hash,
          i < expr.arity() ? hashes[expr.operands()[i]] : expr.operands()[i]);
    if (expr.op == Expr::Op::Depth) {
      const Trade &trade = entry.trades[expr.a];
      mix(hash, trade.exchanges, trade.layers[0], trade.layers[1],
          trade.growth[0], trade.growth[1]);
      for (ExprId id : trade.exprs())
        mix(hash, hashes[id]);
    }
    hashes.push_back(hash);
  }
  return hashes;
}

static Cluster describeCluster(const Plan &plan,
                               const Decomposition &decomposition) {
  Cluster cluster;
  for (int axis : {0, 1})
    for (int32_t part = 0;
         plan.entry.split[axis] && part < decomposition.parts(axis); ++part)
      cluster.widestShare[axis] = std::max(cluster.widestShare[axis],
                                           decomposition.cut(axis, part + 1) -
                                               decomposition.cut(axis, part));
  cluster.hasGpu = plan.module.target != Device::Cpu;
  const char *setting = std::getenv("HALOCLINE_TEST_DEPTH");
  if (setting && std::string_view(setting) == "gpu")
    cluster.hasGpu = true;
  else if (setting && *setting)
    cluster.forcedDepth = std::max<int64_t>(std::atoll(setting), 0);
  return cluster;
}

/// Calls `visit(parameter, dimension number, dimension, isSplit)`.
template <typename Visit>
void Shares::forEachDimension(Visit visit) const {
  for (int32_t id = 0; id < static_cast<int32_t>(entry.parameters.size());
       ++id) {
    const Parameter &parameter = entry.parameters[id];
    for (size_t i = 0; i < parameter.dimensions.size(); ++i) {
      const ArrayDimension &dimension = parameter.dimensions[i];
      visit(id, i, dimension,
            dimension.axis != kBatchAxis && entry.split[dimension.axis] &&
                !parameter.whole);
    }
  }
}

Shares::Shares(Frame &frame, const Decomposition &decomposition)
    : frame(frame), entry(frame.plan.entry), decomposition(decomposition),
      cluster(describeCluster(frame.plan, decomposition)) {
  for (char letter : entry.name)
    mix(planHash, letter);
  for (const Parameter &parameter : entry.parameters)
    mix(planHash, parameter.type, parameter.dimensions.size());
  forEachDimension([&](int32_t, size_t, const ArrayDimension &d, bool isSplit) {
    mix(planHash, d.axis, d.haloLow, d.haloHigh, d.location, d.ruleLow,
        d.ruleHigh, isSplit);
    extents.resize(extents.size() + 2);
  });
  mixSteps(planHash, entry.steps);
  mixWindows(wideHash, entry.steps, hashExprs(entry));
  mix(wideHash, cluster.forcedDepth);
  extents.resize(extents.size() + 3);
  for (const Expr &expr : entry.exprs)
    if (expr.op == Expr::Op::Argument)
      planIntegers.push_back(expr.a);
  for (int axis = 0; axis < kNumAxes; ++axis) {
    frame.share.low[axis] =
        decomposition.ownedLow(axis, decomposition.here[axis]);
    frame.share.high[axis] =
        decomposition.ownedHigh(axis, decomposition.here[axis]);
  }
}

static int64_t interiorOf(const Array &array, size_t i,
                          const ArrayDimension &dimension) {
  return array.extents[i] - dimension.haloLow - dimension.haloHigh;
}

void Shares::check(Arguments &arguments) const {
  arguments.check();
  if (decomposition.hasHoles() && !entry.allowsHoles)
    refuseCall(entry, {"some shares of the decomposition have no rank, but the "
                       "function lacks stencil.holes"});
  for (int axis = 0; axis < kNumAxes; ++axis)
    if (decomposition.parts(axis) > 1 && !entry.split[axis])
      refuseCall(entry,
                 {decomposition.parts(axis), " ranks share out ",
                  axisName(axis),
                  ", but the function's stencil.split does not name it"});
  forEachDimension([&](int32_t id, size_t i, const ArrayDimension &dimension,
                       bool isSplit) {
    if (!isSplit)
      return;
    int axis = dimension.axis;
    int32_t part = decomposition.here[axis];
    int64_t cells =
        decomposition.cut(axis, part + 1) - decomposition.cut(axis, part);
    int64_t points = interiorOf(arguments.array(id), i, dimension);
    bool mayHaveLastFace =
        part + 1 == decomposition.parts(axis) && dimension.location != 'c';
    if (points != cells && !(mayHaveLastFace && points == cells + 1))
      arguments.refuse(id,
                       {"has ", points, " interior points along ",
                        axisName(axis), ", but this rank's share has ", cells});
  });
}

uint64_t Shares::fingerprint() const {
  uint64_t hash = planHash;
  for (int32_t id : planIntegers)
    mix(hash, frame.numbers[id]);
  return hash;
}

/// Along a split axis, only the last ranks know of a final face.
void Shares::findExtents(const Arguments &arguments) {
  uint64_t *words = extents.data();
  forEachDimension(
      [&](int32_t id, size_t i, const ArrayDimension &dimension, bool isSplit) {
        int axis = dimension.axis;
        int32_t part = isSplit ? decomposition.here[axis] : 0;
        bool knows = !isSplit || part + 1 == decomposition.parts(axis);
        int64_t end = (isSplit ? decomposition.cut(axis, part) : 0) +
                      interiorOf(arguments.array(id), i, dimension);
        *words++ = knows ? end : 0;
        *words++ = knows ? INT64_MAX - end : 0;
      });
  words[0] = cluster.hasGpu;
  words[1] = wideHash >> 1;
  words[2] = INT64_MAX - words[1];
  decomposition.communicator.combine(extents.data(), extents.size(), false);
  frame.cluster = cluster;
  frame.cluster.hasGpu = words[0];
  if (words[1] != INT64_MAX - words[2])
    frame.cluster.forcedDepth = 0;

  words = extents.data();
  forEachDimension(
      [&](int32_t id, size_t, const ArrayDimension &dimension, bool isSplit) {
        int axis = dimension.axis;
        auto most = static_cast<int64_t>(*words++);
        auto least = static_cast<int64_t>(INT64_MAX - *words++);
        if (least != most)
          arguments.refuse(id, {"has ", least, " points along ", axisName(axis),
                                " on one rank, but ", most, " on another"});
        frame.extents[id][axis] = most;
        if (!isSplit)
          return;
        Buffer &buffer = frame.buffers[id];
        int64_t shift = decomposition.cut(axis, decomposition.here[axis]) -
                        dimension.haloLow - buffer.box.low[axis];
        buffer.box.low[axis] += shift;
        buffer.box.high[axis] += shift;
        buffer.origin -= static_cast<uint64_t>(shift) * buffer.strides[axis] *
                         sizeOf(buffer.type);
      });
}
