// Derives lags from the reach of the launches' operands.

#include "Runtime/Cpu/Window.h"

#include "Runtime/Cpu/CopyKernel.h"
#include "Runtime/Cpu/Partition.h"
#include "Runtime/Locals.h"

#include <algorithm>
#include <utility>

using namespace halocline;
using namespace halocline::cpu;

namespace {
/// How one launch touches one buffer along one axis.
struct Access {
  int64_t reachLow = 0, reachHigh = 0;
  bool isRemote = false;
};
} // namespace

/// Away from the ends of an axis, a fill reads only at a cell's own index.
static Access accessOf(const Kernel &kernel, const Operand &operand,
                       const Buffer &buffer, int axis) {
  if (kernel.cost == 0 || !buffer.hasAxis[axis])
    return {0, 0, !buffer.hasAxis[axis]};
  return {operand.reachLow[axis], operand.reachHigh[axis],
          operand.anywhere[axis]};
}

static void raise(Lag &lag, int64_t low, int64_t high) {
  lag = {std::max(lag.low, low), std::max(lag.high, high)};
}

/// Keeps the cells that a fill of `buffer` moves between out of the core.
static void excludeEnds(AxisFacts &facts, int axis, const Frame &frame,
                        BufferId model, const Buffer &buffer) {
  const Entry &entry = frame.plan.entry;
  for (const ArrayDimension &dimension : entry.parameters[model].dimensions) {
    // A fold mirrors one axis about the end of another.
    facts.canCut &= dimension.ruleHigh < RuleKind::FoldU;
    if (dimension.axis != axis || !buffer.hasAxis[axis])
      continue;
    // It is the exchange that wraps a split axis.
    if (entry.split[axis] && dimension.ruleLow == RuleKind::Periodic)
      continue;
    // On faces the mirror is one point further in, and there is one more point.
    int64_t depth = std::max(dimension.haloLow, dimension.haloHigh) + 2;
    facts.coreLow = std::max(facts.coreLow, depth);
    facts.coreHigh =
        std::min(facts.coreHigh, frame.extents[model][axis] - depth);
  }
}

/// The place in `facts.axes` of an axis whose middle `transfer` leaves alone,
/// as the window's other transfers do, or kNone.
static int findExchanged(const WindowFacts &facts, const Transfer &transfer) {
  for (int i = 0; i < 2; ++i)
    if ((facts.exchanged == kNone || facts.exchanged == i) &&
        transfer.untouched.extent(facts.axes[i]) > 0)
      return i;
  return kNone;
}

static bool liesAtEnds(const WindowFacts &facts, const Box &box) {
  if (facts.exchanged == kNone)
    return false;
  const AxisFacts &along = facts.along[facts.exchanged];
  int axis = facts.axes[facts.exchanged];
  return box.high[axis] <= along.coreLow || box.low[axis] >= along.coreHigh;
}

/// The size of the storage that one member of `launch` may touch in `buffer`.
static double bytesOf(const Launch &launch, const Buffer &buffer) {
  return launch.keepsToMember ? buffer.bytesIn(buffer.box.withMembers(0))
                              : buffer.bytes();
}

Window::Window(const Frame &frame, size_t mostSlots)
    : frame(frame), mostSlots(mostSlots),
      // On ranks, most launches are small ones at the ends.
      mostLaunches(frame.plan.entry.isSplit() ? 256 : 64),
      slots(mostLaunches * mostSlots) {
  queue.reserve(mostLaunches);
  // Each copy may bring in more storage.
  touched.reserve(frame.buffers.size() + 2 * mostLaunches);
}

bool Window::accepts(const Job &job, const Box &box) const {
  const Launch &launch = job.launch;
  if (queue.size() == mostLaunches)
    return false;
  if (job.transfer)
    return !queue.empty() && findExchanged(present, *job.transfer) != kNone;
  if (!queue.empty() && box.members() != present.members)
    return false;
  if (box.members() == 1)
    return true;
  if (!queue.empty() &&
      box.low[kBatchAxis] != queue.front().box.low[kBatchAxis])
    return false;
  auto isWrittenByAll = [&](const Operand &operand) {
    return operand.kind == Operand::Kind::Buffer && operand.writes &&
           !job.buffers[operand.index].hasAxis[kBatchAxis];
  };
  return launch.keepsToMember &&
         std::none_of(launch.operands.begin(), launch.operands.end(),
                      isWrittenByAll);
}

WindowFacts Window::analyse(const Job &job, QueuedLaunch &queued) const {
  const Box &box = queued.box;
  std::array<Lag, 2> &lags = queued.lags;
  const Launch &launch = job.launch;
  const Kernel &kernel = job.kernel;
  bool isFill = kernel.cost == 0 && !job.transfer;
  WindowFacts facts = present;
  if (queue.empty())
    facts.axes = {kernel.order[2], kernel.order[1]};
  if (job.transfer) {
    facts.exchanged = findExchanged(facts, *job.transfer);
    AxisFacts &along = facts.along[facts.exchanged];
    int axis = facts.axes[facts.exchanged];
    along.coreLow = std::max(along.coreLow, job.transfer->untouched.low[axis]);
    along.coreHigh =
        std::min(along.coreHigh, job.transfer->untouched.high[axis]);
  } else {
    facts.members = box.members();
  }
  queued.isAtEnds = job.transfer || liesAtEnds(facts, box);
  if (job.isSweep) {
    facts.work += estimateWork(frame, launch, box.withMembers(0));
    facts.keepsPlanes |= kernel.tile[2] > 1;
  }

  for (const Operand &operand : launch.operands) {
    if (operand.kind != Operand::Kind::Buffer)
      continue;
    const Buffer &buffer = job.buffers[operand.index];
    const History &history = histories[buffer.home];
    // A copy takes the place of its source, which may then leave the cache.
    if (!history.isTouched && !(isCopy(launch) && operand.writes))
      facts.bytes += bytesOf(launch, buffer);
    if (history.isSwept && job.isSweep)
      facts.reusedBytes += bytesOf(launch, buffer);
    for (int i = 0; i < 2; ++i) {
      Access access = accessOf(kernel, operand, buffer, facts.axes[i]);
      if ((access.isRemote || history.isRemote[i]) &&
          (operand.writes || history.isWritten))
        facts.along[i].canCut = false;
      if (history.isWritten)
        raise(lags[i], history.written[i].low - access.reachLow,
              history.written[i].high + access.reachHigh);
      if (operand.writes)
        raise(lags[i], history.overwritable[i].low,
              history.overwritable[i].high);
      if (BufferId model =
              isFill ? modelOf(frame.plan.entry, operand.index) : kNone;
          model != kNone)
        excludeEnds(facts.along[i], facts.axes[i], frame, model, buffer);
      else if (isFill) // The scratch of a wide halo does not say where it ends.
        facts.along[i].canCut = false;
    }
  }

  // It follows all tiles, and what follows it stays clear of what it writes.
  if (queued.isAtEnds)
    lags = {};
  if (job.transfer)
    return facts;
  for (int i = 0; i < 2; ++i) {
    int axis = facts.axes[i];
    AxisFacts &along = facts.along[i];
    along.canCut &= !kernel.wholeAxes[axis] && kernel.order[0] != axis;
    raise(along.lag, lags[i].low, lags[i].high);
    for (const Operand &operand : launch.operands)
      if (operand.kind == Operand::Kind::Buffer)
        along.trailingBytes +=
            bytesOf(launch, job.buffers[operand.index]) *
            static_cast<double>(
                histories[job.buffers[operand.index].home].extension(
                    i, lags[i].high));
    along.low = std::min(along.low, box.low[axis]);
    along.high = std::max(along.high, box.high[axis]);
    // Lags along an axis that stays whole would grow without bound.
    if (!along.canCut)
      lags[i] = along.lag = {};
  }
  return facts;
}

WindowFacts Window::preview(const Job &job, const Box &box) const {
  QueuedLaunch queued{&job.launch, &job.kernel, box};
  return analyse(job, queued);
}

uint64_t *Window::add(const Job &job, const Box &box) {
  const Launch &launch = job.launch;
  const Kernel &kernel = job.kernel;
  uint64_t *own = slots.data() + queue.size() * mostSlots;
  QueuedLaunch queued{&launch, &kernel, box, own, {}, /*isCold=*/false};
  queued.errand = job.errand;
  present = analyse(job, queued);
  queue.push_back(queued);
  const std::array<Lag, 2> &lags = queued.lags;

  for (const Operand &operand : launch.operands) {
    if (operand.kind != Operand::Kind::Buffer)
      continue;
    const Buffer &buffer = job.buffers[operand.index];
    History &history = histories[buffer.home];
    queue.back().isCold |= !history.isSwept;
    if (!std::exchange(history.isTouched, true)) {
      touched.push_back(buffer.home);
      history.first = history.last = {lags[0].high, lags[1].high};
    }
    history.isSwept |= job.isSweep;
    history.isWritten |= operand.writes;
    for (int i = 0; i < 2; ++i) {
      Access access = accessOf(kernel, operand, buffer, present.axes[i]);
      history.isRemote[i] |= access.isRemote;
      history.first[i] = std::min(history.first[i], lags[i].high);
      history.last[i] = std::max(history.last[i], lags[i].high);
      raise(history.overwritable[i], lags[i].low + access.reachHigh,
            lags[i].high - access.reachLow);
      if (operand.writes) {
        raise(history.written[i], lags[i].low, lags[i].high);
        raise(history.overwritable[i], lags[i].low, lags[i].high);
      }
    }
  }
  return own;
}

void Window::clear() {
  if (queue.empty())
    return;
  queue.clear();
  present = {};
  for (BufferId home : touched)
    histories[home] = {};
  touched.clear();
}
