// Works out which cells an exchange moves between which ranks.

#ifndef HALOCLINE_RUNTIME_MPI_ROUTE_H
#define HALOCLINE_RUNTIME_MPI_ROUTE_H

#include "Runtime/Mpi/Decomposition.h"

namespace halocline::mpi {

/// A stretch of the message buffer that goes to one rank, or comes from one.
struct Message {
  int32_t rank = 0;
  int64_t offset = 0;
  int64_t bytes = 0;
};

/// One rank's part in an exchange. The message buffer holds all that it sends,
/// then all that it receives. What it sends to itself is packed and unpacked,
/// but is no message.
struct Route {
  std::vector<MessagePiece> packed;
  std::vector<MessagePiece> unpacked;
  /// Where each round of `unpacked` ends. Pieces that are added to one cell are
  /// in different rounds, in the order in which one rank adds them.
  std::vector<int64_t> roundEnds;
  /// The cells of every piece, whether it is packed or unpacked.
  std::vector<Box> boxes;
  std::vector<Message> outgoing;
  std::vector<Message> incoming;
  int64_t packedBytes = 0;
  int64_t bytes = 0;
  /// The pieces of `unpacked` whose `messageOffset` is kNone come from a hole.
  /// They are to read zeros, of which the largest needs this many bytes.
  int64_t zeroBytes = 0;
};

/// `frame` has the global extents, and describes this rank's buffers.
Route findRoute(const ExchangeStart &exchange, const Frame &frame,
                const Decomposition &decomposition);

} // namespace halocline::mpi

#endif // HALOCLINE_RUNTIME_MPI_ROUTE_H
