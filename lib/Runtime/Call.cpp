// Walks a plan, and hands its steps to an executor.

#include "Runtime/Call.h"

#include "Runtime/Locals.h"
#include "Runtime/Rehearsal.h"
#include "Runtime/ScratchLayout.h"

#include <algorithm>
#include <chrono>
#include <cstring>
#include <utility>

using namespace halocline;

/// A loop hands its steps to the device once it has gathered this many.
static constexpr int64_t kStepsPerBatch = 256;
/// Up to two batches are queued in vain after a break. So a loop with one
/// starts with this many steps a batch, and doubles that after every few
/// batches.
static constexpr int64_t kStepsPerFirstBatch = 32, kBatchesPerLength = 4;

Call::Call(std::shared_ptr<const Program> shared, std::string_view entry,
           std::shared_ptr<Tuner> tuner)
    : program(std::move(shared)), frame(program->findPlan(entry)),
      arguments(frame), executor(program->code->createExecutor(frame)),
      breaks(frame), tapes(frame, arguments, *executor),
      inspector(frame, *executor), tuner(std::move(tuner)),
      results(resultBytes(frame.plan.entry)) {}

void Call::decompose(std::shared_ptr<const mpi::Decomposition> decomposition) {
  if (exchanger && exchanger->decomposition == decomposition)
    return;
  auto made = std::make_unique<mpi::Exchanger>(frame, *executor,
                                               std::move(decomposition));
  tiledLoops = std::make_unique<mpi::TiledLoops>(frame, *executor, *made);
  exchanger = std::move(made);
  minutes.clear();
  arguments.arraysChanged = arguments.sizesChanged = interrupt.isMuted = true;
}

void Call::startRun() {
  isRunning = true;
  hasResults = false;
  interrupt.startCall();
  inspector.startRun();
}

void Call::endRun(bool isComplete) noexcept {
  if (tuned && tuned->isRunning)
    tuned->endRun(isComplete);
  executor->leave();
  isRunning = false;
  hasResults = isComplete;
  // A failure may leave buffers swapped or without storage.
  arguments.arraysChanged = arguments.sizesChanged = !isComplete;
}

void Call::run() {
  if (isRunning)
    refuseCall(frame.plan.entry, {"the call is running already"});
  struct Visit {
    Call &call;
    bool isComplete = false;
    ~Visit() { call.endRun(isComplete); }
  } visit{*this};
  startRun();
  if (exchanger)
    getReadyTogether();
  else
    getReadyAlone();
  Call &chosen = tuned ? *tuned : *this;
  if (exchanger)
    chosen.runStepsTogether();
  else
    chosen.runSteps();
  chosen.inspector.throwAnyFault();
  visit.isComplete = true;
}

void Call::getReadyAlone() {
  if (!model) {
    if (frame.plan.entry.isSplit())
      refuseCall(frame.plan.entry, {"a function with stencil.split needs "
                                    "hc_call_set_decomposition"});
    arguments.check();
  }
  getReady();
}

/// Each rank first gets ready by itself, as if the others said what they said
/// at their last meeting. One agreement then tells whether they all could.
void Call::getReadyTogether() {
  const mpi::Communicator &ranks = exchanger->decomposition->communicator;
  mpi::Shares &shares = exchanger->shares;
  auto work = [&] {
    shares.findExtents(arguments);
    getReady();
  };
  std::exception_ptr refusal = std::exchange(keptFailure, {});
  if (!refusal)
    refusal = mpi::attempt([&] { shares.check(arguments); });
  uint64_t meeting = refusal ? 0 : ranks.recall(minutes, work);
  auto alike = ranks.agree(refusal, shares.fingerprint(), meeting);
  if (!alike.fingerprint)
    refuseCall(frame.plan.entry,
               {"the ranks disagree: all must call the same stencil, on fields "
                "of the same types, halos and rules, with the same loop counts "
                "and bounds; arrays in different orders may be the cause too"});
  if (meeting != 0 && alike.meeting)
    return;
  // Nothing that rests on the old answers may stay.
  endRun(/*isComplete=*/false);
  startRun();
  ranks.meet(minutes, work);
}

void Call::settle() {
  if (tuned && tuned->isRunning)
    return tuned->settle();
  if (!isRunning || !interrupt.isAsking)
    refuseCall(frame.plan.entry,
               {"hc_call_settle is for the call's interrupt callback alone"});
  if (!interrupt.hasSteps)
    return;
  breaks.resolve();
  undoSwaps();
  executor->wait();
}

void Call::runStepsTogether() {
  const mpi::Communicator &ranks = exchanger->decomposition->communicator;
  ranks.enterSteps();
  try {
    runSteps();
  } catch (...) {
    // Messages must not outlive the scratch that they lie in.
    mpi::attempt([&] { ranks.wait(); });
    throw;
  }
  ranks.leaveSteps();
}

static double secondsNow() {
  using namespace std::chrono;
  return duration<double>(steady_clock::now().time_since_epoch()).count();
}

void Call::launchKernel(const Launch &launch, const Box &box) {
  tapes.own(launch);
  if (!probe || probe->kernelSeconds.empty())
    return executor->launch(launch, box);
  executor->wait();
  double start = secondsNow();
  executor->launch(launch, box);
  executor->wait();
  probe->kernelSeconds[launch.kernel] += secondsNow() - start;
}

void Call::runSteps() {
  if (probe) {
    probe->wasCut = false;
    probe->seconds = -secondsNow();
  }
  steps = submittedSteps = 0;
  interrupt.hasSteps = true;
  breaks.startRun(executor->gate());
  tapes.startRun();
  bool ranToEnd = runBlock(frame.plan.body);
  breaks.resolve();
  undoSwaps();
  if (ranToEnd && !results.empty())
    executor->read(results.data(), scratch,
                   static_cast<int64_t>(results.size()));
  if (probe) {
    executor->wait();
    probe->seconds += secondsNow();
  }
  executor->finish();
  if (!ranToEnd && !inspector.hasFault())
    fail(Fault::Interrupted, {"'", frame.plan.entry.name,
                              "' was interrupted after a pass of a loop"});
}

void Call::getReady() {
  if (tuner)
    return getTunedReady();
  auto together = [&](auto work) {
    if (exchanger)
      exchanger->decomposition->communicator.agree(mpi::attempt(work));
    else
      work();
  };
  // Tapes depend on the other ranks' sizes, and on where a trial cuts loops.
  bool mustAgree = exchanger && !tapes.isEmpty();
  bool mayDiffer = mustAgree || (probe && !tapes.isEmpty());
  int64_t bytes = 0;
  together([&] {
    if (arguments.sizesChanged)
      workspace = rehearse(frame, interrupt, recorded);
    else if (frame.plan.hasFloats && arguments.numbersChanged)
      frame.evaluate(frame.plan.body, {});
    arguments.numbersChanged = false;
    if (!executor->enter(options, arguments) && !mayDiffer &&
        !arguments.arraysChanged && !arguments.sizesChanged)
      return;
    bytes = measure();
    if (!mustAgree)
      reserve(bytes);
  });
  if (mustAgree) {
    tapes.agree(exchanger->decomposition->communicator);
    together([&] { reserve(bytes); });
  }
  if (exchanger)
    tiledLoops->agree();
}

int64_t Call::measure() {
  int64_t bytes = layOutScratch(frame, arguments, 0);
  checkLocals(frame, arguments);
  if (!tapes.isEmpty())
    tapes.measure(recorded, probe ? probe->mostPasses : INT64_MAX);
  return bytes;
}

void Call::reserve(int64_t bytes) {
  int64_t tapeOffset = roundUp(bytes, 256);
  if (!tapes.isEmpty())
    bytes = tapeOffset + tapes.plan();
  int64_t exchangeOffset = roundUp(bytes, 256);
  if (exchanger)
    bytes = exchangeOffset + exchanger->plan();
  scratch = executor->reserve(bytes, workspace);
  if (scratch)
    layOutScratch(frame, arguments, scratch);
  if (!tapes.isEmpty())
    tapes.place(scratch + tapeOffset);
  if (exchanger) {
    exchanger->place(scratch + exchangeOffset);
    tiledLoops->survey();
  }
}

bool Call::runBlock(const Block &block) {
  const Block *body = block.loops.data();
  steps += static_cast<int64_t>(block.actions.size());
  for (const Step *step : block.actions) {
    if (step == block.saving)
      tapes.save(block);
    if (const auto *launch = std::get_if<Launch>(&step->action)) {
      if (Box box = frame.boxOf(*launch); !box.isEmpty())
        launchKernel(*launch, box);
    } else if (const auto *swap = std::get_if<Swap>(&step->action)) {
      std::swap(frame.buffers[swap->first], frame.buffers[swap->second]);
      breaks.noteSwap(*swap);
    } else if (const auto *leave = std::get_if<Break>(&step->action)) {
      testBreak(*leave, block.depth);
    } else if (const auto *clear = std::get_if<Clear>(&step->action)) {
      tapes.own(clear->buffer);
      Array array = frame.buffers[clear->buffer].asArray(Device::Cpu);
      executor->clear(array.data,
                      static_cast<int64_t>(array.end() - array.data));
    } else if (const auto *discard = std::get_if<Discard>(&step->action)) {
      // After a break that the host has yet to learn of, nothing is written.
      if (!breaks.hasPending())
        tapes.own(discard->buffer, frame.boxOf(discard->box));
    } else if (probe && !std::holds_alternative<Loop>(step->action)) {
      // A trial is one rank's own affair.
    } else if (const auto *start = std::get_if<ExchangeStart>(&step->action)) {
      tapes.own(start->unpack);
      exchanger->start(*start);
    } else if (std::holds_alternative<ExchangeWait>(step->action)) {
      exchanger->wait();
    } else if (const auto *combine = std::get_if<Combine>(&step->action)) {
      exchanger->combine(*combine);
    } else if (const auto *loop = std::get_if<Loop>(&step->action)) {
      if (!runLoop(*body++, frame.value(loop->count)))
        return false;
    } else if (!watch(*step)) {
      return false;
    }
    if (breaks.leaving)
      break;
  }
  return true;
}

bool Call::watch(const Step &step) {
  breaks.resolve();
  if (breaks.leaving)
    return true;
  const mpi::Communicator *ranks =
      exchanger ? &exchanger->decomposition->communicator : nullptr;
  if (const auto *inspect = std::get_if<Inspect>(&step.action))
    return inspector.inspect(*inspect, ranks);
  if (const auto *stop = std::get_if<Fail>(&step.action))
    return inspector.check(*stop, ranks);
  inspector.warn(std::get<Warn>(step.action));
  return true;
}

void Call::testBreak(const Break &step, int depth) {
  uintptr_t condition = frame.buffers[step.condition].origin;
  bool isQueued = breaks.runsAhead() && !frame.plan.entry.isSplit();
  // The trials of a program must all do the same work, so none of them leaves.
  if (isQueued)
    return probe ? void() : breaks.queue(condition, depth);
  uint64_t holds = 0;
  executor->read(&holds, condition, 1);
  executor->wait();
  if (probe)
    return;
  if (exchanger)
    exchanger->decomposition->communicator.combine(&holds, 1, /*isSum=*/false);
  breaks.leaving = holds ? depth : 0;
}

bool Call::runLoop(const Block &body, int64_t count) {
  bool hasTape = body.role != Block::Role::Plain;
  if (!hasTape && (body.actions.empty() || count <= 0))
    return true;
  if (probe && count > probe->mostPasses) {
    count = probe->mostPasses;
    probe->wasCut = true;
  }
  Passes passes = {0, count};
  if (hasTape) {
    // What a tape does cannot be taken back as a swap can.
    breaks.resolve();
    if (breaks.leaving)
      return true;
    passes = tapes.open(body, std::max<int64_t>(count, 0));
  }
  bool isOutermost = body.depth == 1;
  int64_t start = steps;
  int64_t batches = 0;
  int64_t length = body.hasBreak ? kStepsPerFirstBatch : kStepsPerBatch;
  int64_t together = exchanger ? tiledLoops->passesTogether(body, count) : 0;
  for (int64_t pass = 0; pass < passes.count && !breaks.leaving; ++pass) {
    if (together && pass % together == 0)
      executor->holdSends(true);
    // Only this loop's own steps count, so that a short loop is never cut, and
    // every pass of an outer loop cuts a long one at the same places.
    if (steps - std::max(start, submittedSteps) >= length &&
        pass % body.period == 0) {
      executor->submit();
      submittedSteps = steps;
      if (++batches % kBatchesPerLength == 0)
        length = std::min(2 * length, kStepsPerBatch);
      // Either keeps the host near: work that is queued cannot be stopped.
      if (breaks.hasPending())
        breaks.poll();
      else if (interrupt.callback)
        executor->pace();
    }
    if (pass > 0 && interrupt.shouldStop(isOutermost))
      return false;
    if (hasTape)
      breaks.resolve();
    if (breaks.leaving)
      break;
    int64_t counter = passes.first + pass * passes.step;
    if (hasTape)
      tapes.begin(body, counter);
    frame.evaluate(body, {counter, counter});
    if (!runBlock(body)) {
      inspector.notePass(counter);
      return false;
    }
    if (hasTape) {
      breaks.resolve();
      tapes.end(body);
    }
  }
  if (together)
    executor->holdSends(false);
  if (body.hasBreak)
    breaks.resolve();
  if (breaks.leaving == body.depth)
    breaks.leaving = 0;
  return true;
}

void Call::undoSwaps() {
  if (frame.plan.swaps.empty())
    return;
  const Entry &entry = frame.plan.entry;
  Device device = frame.plan.module.target;
  auto parameters = static_cast<BufferId>(entry.parameters.size());
  // With tapes, local fields stay where they have come to lie until the next
  // run.
  auto end = tapes.isEmpty() ? static_cast<BufferId>(frame.buffers.size())
                             : parameters;
  for (BufferId id = 0; id < end; ++id) {
    Buffer &buffer = frame.buffers[id];
    while (buffer.home != id) {
      // This field lies in the array of `home`. Give that field its own back.
      Buffer &owner = frame.buffers[buffer.home];
      // What local fields alone hold is lost when the run ends.
      bool matters = id < parameters || interrupt.isAsking;
      if (matters && !arguments.array(modelOf(entry, id)).isEmpty())
        executor->exchange(buffer.asArray(device), owner.asArray(device));
      std::swap(buffer, owner);
    }
  }
}

ElementType Call::resultType(int32_t index) const {
  const Entry &entry = frame.plan.entry;
  size_t first = entry.parameters.size();
  if (index < 0 || index - first >= entry.results.size())
    refuseCall(entry, {"there is no result at index ", index, ": it has ",
                       entry.results.size(), ", counted from ", first});
  if (!hasResults)
    refuseCall(entry, {"there are no results until a run has succeeded"});
  return frame.buffers[entry.results[index - first]].type;
}

template <typename T>
T Call::result(int32_t index) const {
  T value;
  BufferId id = frame.plan.entry.results[index - frame.numbers.size()];
  std::memcpy(&value, &results[frame.buffers[id].origin - scratch],
              sizeof value);
  return value;
}

double Call::floatResult(int32_t index) const {
  if (tuned && hasResults)
    return tuned->floatResult(index);
  ElementType type = resultType(index);
  if (type == ElementType::F32)
    return result<float>(index);
  if (type == ElementType::F64)
    return result<double>(index);
  return static_cast<double>(integerResult(index));
}

int64_t Call::integerResult(int32_t index) const {
  if (tuned && hasResults)
    return tuned->integerResult(index);
  ElementType type = resultType(index);
  if (type == ElementType::I64)
    return result<int64_t>(index);
  if (type == ElementType::I32)
    return result<int32_t>(index);
  if (type == ElementType::Bool)
    return result<uint8_t>(index) != 0;
  refuseCall(frame.plan.entry, {"the result at index ", index, " is ",
                                nameOf(type), ", not an integer"});
}
