// Offers a loop's first pass to the executor again and again, to see how many
// it would hold.

#include "Runtime/Mpi/TiledLoops.h"

#include <algorithm>

using namespace halocline;
using namespace halocline::mpi;

template <typename... Actions>
static bool is(const Step *step) {
  return (std::holds_alternative<Actions>(step->action) || ...);
}

/// Any other step needs the work before it to be done.
static bool canBeHeld(const Block &body) {
  return body.role == Block::Role::Plain &&
         std::all_of(body.actions.begin(), body.actions.end(),
                     is<Launch, Swap, ExchangeStart, ExchangeWait>);
}

TiledLoops::TiledLoops(Frame &frame, Executor &executor, Exchanger &exchanger)
    : frame(frame), executor(executor), exchanger(exchanger) {
  collect(frame.plan.body);
}

void TiledLoops::collect(const Block &block) {
  for (const Block &body : block.loops) {
    if (std::any_of(body.actions.begin(), body.actions.end(),
                    is<ExchangeStart>))
      bodies.push_back(&body);
    collect(body);
  }
}

void TiledLoops::survey() {
  own.assign(bodies.size(), 0);
  if (!bodies.empty())
    survey(frame.plan.body);
}

void TiledLoops::survey(const Block &block) {
  const Block *next = block.loops.data();
  for (const Step *step : block.actions) {
    const auto *loop = std::get_if<Loop>(&step->action);
    if (!loop)
      continue;
    const Block &body = *next++;
    if (frame.value(loop->count) <= 0 || !frame.evaluate(body, {}))
      continue;
    survey(body);
    auto place = std::find(bodies.begin(), bodies.end(), &body);
    if (place == bodies.end() || !canBeHeld(body))
      continue;
    std::vector<Buffer> unswapped = frame.buffers;
    own[place - bodies.begin()] =
        executor.countPassesHeld([&] { offerPass(body); });
    std::copy(unswapped.begin(), unswapped.end(), frame.buffers.begin());
  }
}

void TiledLoops::offerPass(const Block &body) {
  for (const Step *step : body.actions) {
    if (const auto *launch = std::get_if<Launch>(&step->action)) {
      if (Box box = frame.boxOf(*launch); !box.isEmpty())
        executor.launch(*launch, box);
    } else if (const auto *swap = std::get_if<Swap>(&step->action)) {
      std::swap(frame.buffers[swap->first], frame.buffers[swap->second]);
    } else if (const auto *start = std::get_if<ExchangeStart>(&step->action)) {
      exchanger.start(*start);
    } else {
      exchanger.wait();
    }
  }
}

void TiledLoops::agree() {
  if (bodies.empty())
    return;
  auto invert = [](uint64_t passes) { return ~passes; };
  agreed.resize(own.size());
  std::transform(own.begin(), own.end(), agreed.begin(), invert);
  exchanger.decomposition->communicator.combine(agreed.data(), agreed.size(),
                                                /*isSum=*/false);
  std::transform(agreed.begin(), agreed.end(), agreed.begin(), invert);
}

int64_t TiledLoops::passesTogether(const Block &body, int64_t count) const {
  auto place = std::find(bodies.begin(), bodies.end(), &body);
  if (place == bodies.end() || count <= 0)
    return 0;
  auto most = static_cast<int64_t>(agreed[place - bodies.begin()]);
  // Groups of one length save more than long ones and a short remainder.
  return most == 0 ? 0 : ceilDiv(count, ceilDiv(count, most));
}
