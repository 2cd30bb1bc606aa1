// Decides how many passes of a loop with exchanges run in one set of tiles.

#ifndef HALOCLINE_RUNTIME_MPI_TILEDLOOPS_H
#define HALOCLINE_RUNTIME_MPI_TILEDLOOPS_H

#include "Runtime/Mpi/Exchanger.h"

namespace halocline::mpi {

/// A rank that tiles several passes sends nothing until the middle of its share
/// has been through them all. Its neighbours would idle unless they did the
/// same with the same passes, so the ranks agree on the number. No result
/// depends on it.
class TiledLoops {
public:
  TiledLoops(Frame &frame, Executor &executor, Exchanger &exchanger);

  /// Finds what suits this rank, once its exchanges have been placed.
  void survey();
  /// Collective. Takes the least that suits any rank.
  void agree();
  /// How many of a loop's `count` passes go together, or 0 if its messages are
  /// to be sent at once.
  int64_t passesTogether(const Block &body, int64_t count) const;

private:
  void collect(const Block &block);
  void survey(const Block &block);
  void offerPass(const Block &body);

  Frame &frame;
  Executor &executor;
  Exchanger &exchanger;
  /// The bodies of the loops that have exchanges of their own.
  std::vector<const Block *> bodies;
  /// For each of those, the passes that suit this rank, and those that suit
  /// all.
  std::vector<uint64_t> own, agreed;
};

} // namespace halocline::mpi

#endif // HALOCLINE_RUNTIME_MPI_TILEDLOOPS_H
