// Carries out the steps of a call that involve other ranks.

#ifndef HALOCLINE_RUNTIME_MPI_EXCHANGER_H
#define HALOCLINE_RUNTIME_MPI_EXCHANGER_H

#include "Runtime/Executor.h"
#include "Runtime/Mpi/Route.h"
#include "Runtime/Mpi/Shares.h"

#include <map>
#include <memory>

namespace halocline::mpi {

/// Its tables and its message buffer lie in the call's block of scratch.
class Exchanger {
public:
  Exchanger(Frame &frame, Executor &executor,
            std::shared_ptr<const Decomposition> decomposition);

  /// Routes every exchange for the present frame. Returns the bytes needed.
  int64_t plan();
  /// Takes those bytes, at a multiple of 256 on the call's device.
  void place(uintptr_t address);

  void start(const ExchangeStart &exchange);
  void wait();
  void combine(const Combine &combine);

  const std::shared_ptr<const Decomposition> decomposition;
  Shares shares;

private:
  /// A table of pieces on the device, and the box of the kernel that reads it.
  struct Table {
    int64_t offset = 0;
    Box box;
  };
  struct Planned {
    const ExchangeStart *exchange = nullptr;
    Route route;
    Table packing, unpacking;
    std::vector<hc_mpi_message> messages;
    /// As in a Transfer.
    Box untouched;
    Errand send;
  };

  void collect(const std::vector<Step> &steps);
  void launch(const Transfer &transfer, const Table &table);

  Frame &frame;
  Executor &executor;
  const Communicator &communicator;
  /// Messages pass through `host`, since MPI cannot reach the device.
  const bool isStaged;
  std::map<const ExchangeStart *, Planned> exchanges;
  Planned *underWay = nullptr;
  const Errand receive = [this] { communicator.wait(); };
  int64_t messageBytes = 0;
  /// The zeros after the messages, which stand for the cells of holes.
  int64_t zeroBytes = 0;
  /// The buffers that are combined, and the size of the largest.
  std::vector<BufferId> accumulators;
  int64_t accumulatorBytes = 0;
  uintptr_t base = 0;
  /// A reduction's words, and then the messages if they are staged.
  char *host = nullptr;
};

} // namespace halocline::mpi

#endif // HALOCLINE_RUNTIME_MPI_EXCHANGER_H
