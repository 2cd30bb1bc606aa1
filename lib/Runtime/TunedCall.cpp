// Lets one call stand in for another: as its tuned form, or in a trial.

#include "Runtime/Call.h"

using namespace halocline;

void Call::imitate(const Call &given, const std::vector<Array> &arrays,
                   Probe *trial) {
  model = &given;
  probe = trial;
  options = model->options;
  if (!probe) {
    if (model->exchanger)
      decompose(model->exchanger->decomposition);
    interrupt = model->interrupt;
  }
  arguments.setLike(model->arguments, arrays);
  arguments.check();
  if (!model->exchanger)
    return;

  // The model has agreed with the other ranks on where its arrays lie.
  const Cluster &agreed = model->frame.cluster;
  arguments.sizesChanged |= frame.extents != model->frame.extents ||
                            frame.cluster.hasGpu != agreed.hasGpu ||
                            frame.cluster.forcedDepth != agreed.forcedDepth;
  frame.extents = model->frame.extents;
  frame.share = model->frame.share;
  frame.cluster = agreed;
  for (int32_t id = 0; id < static_cast<int32_t>(arrays.size()); ++id) {
    if (!plan().entry.parameters[id].isField)
      continue;
    const Buffer &original = model->frame.buffers[id];
    frame.buffers[id].box = original.box;
    if (!arrays[id].isEmpty())
      frame.buffers[id].origin =
          original.origin + (arrays[id].data - model->arguments.array(id).data);
  }
}

void Call::stopIfInterrupted() {
  if (interrupt.shouldStop(/*isOutermost=*/true))
    fail(Fault::Interrupted, {"'", plan().entry.name,
                              "' was interrupted while it was being tuned"});
}

void Call::getTunedReady() {
  std::exception_ptr failure = mpi::attempt([&] {
    if (arguments.sizesChanged || !hasChosen ||
        options.threads != tuned->options.threads) {
      std::shared_ptr<const Program> best = tuner->choose(*this);
      // Without a choice, the last one serves, whose scratch may be there.
      if (best || !tuned) {
        const std::shared_ptr<const Program> &wanted = best ? best : program;
        std::unique_ptr<Call> &known = choices[wanted.get()];
        if (!known)
          known = std::make_unique<Call>(wanted, plan().entry.name);
        tuned = known.get();
      }
      hasChosen = best != nullptr;
    }
    tuned->imitate(*this, arguments.allArrays(), nullptr);
  });
  if (failure) {
    // The other ranks are waiting to hear that this one is ready.
    if (exchanger)
      exchanger->decomposition->communicator.agree(failure);
    std::rethrow_exception(failure);
  }
  tuned->startRun();
  tuned->getReady();
}
