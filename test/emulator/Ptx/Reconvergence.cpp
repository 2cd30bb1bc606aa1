// Orders a kernel's blocks so that diverged lanes meet again.

#include "Ptx/Reconvergence.h"

#include <algorithm>

namespace halocline::emulator {
namespace {

/// Sorts the strongly connected components topologically (Tarjan), then does
/// the same inside each with its head taken out. Blocks are named by their
/// first instruction.
class Ranker {
public:
  explicit Ranker(Kernel &kernel)
      : kernel(kernel), visitNumber(kernel.code.size()),
        nextRank(kernel.code.size()) {}

  /// Returns the earliest visit that `block` can reach.
  std::uint32_t visit(std::uint32_t block) {
    std::size_t depth = stack.size();
    stack.push_back(block);
    std::uint32_t earliest = visitNumber[block] = ++visits;
    std::vector<std::uint32_t> next = successors(block);
    for (std::uint32_t successor : next)
      earliest =
          std::min(earliest, visitNumber[successor] ? visitNumber[successor]
                                                    : visit(successor));
    if (earliest != visitNumber[block])
      return earliest;

    for (; stack.size() > depth; stack.pop_back())
      visitNumber[stack.back()] = 0;
    visitNumber[block] = ranked;
    for (std::uint32_t successor : next)
      if (visitNumber[successor] == 0)
        visit(successor);
    for (std::uint32_t pc = endOf(block); pc-- > block;)
      kernel.code[pc].rank = nextRank--;
    return earliest;
  }

private:
  static constexpr std::uint32_t ranked = ~0U;

  std::uint32_t endOf(std::uint32_t block) const {
    do
      ++block;
    while (block < kernel.code.size() && !kernel.code[block].startsBlock);
    return block;
  }

  std::vector<std::uint32_t> successors(std::uint32_t block) const {
    std::uint32_t end = endOf(block);
    const Instruction &last = kernel.code[end - 1];
    bool jumps = last.flow == Flow::Branch || last.flow == Flow::IndexedBranch;
    std::vector<std::uint32_t> result;
    if (jumps)
      result = kernel.targets[last.target];
    if (last.guard != noSlot || !(jumps || last.flow == Flow::Exit))
      result.push_back(end);
    return result;
  }

  Kernel &kernel;
  std::vector<std::uint32_t> visitNumber, stack;
  std::uint32_t visits = 0, nextRank;
};

} // namespace

void rankBlocks(Kernel &kernel) {
  for (const auto &targets : kernel.targets)
    for (std::uint32_t target : targets)
      kernel.code[target].startsBlock = true;
  for (std::size_t pc = 1; pc < kernel.code.size(); ++pc)
    if (kernel.code[pc - 1].flow != Flow::Next)
      kernel.code[pc].startsBlock = true;
  Ranker(kernel).visit(0);
}

} // namespace halocline::emulator
