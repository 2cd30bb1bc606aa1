// What a device has to do for a plan to run on it.

#ifndef HALOCLINE_RUNTIME_EXECUTOR_H
#define HALOCLINE_RUNTIME_EXECUTOR_H

#include "Runtime/Arguments.h"
#include "Runtime/Gate.h"

#include <functional>

namespace halocline {

/// Saved states take this part of a device's memory, unless the caller says.
inline constexpr int64_t kPartsOfMemory = 8;

struct CallOptions {
  /// 0 leaves the choice to the environment.
  int threads = 0;
  int ordinal = kNone;
  void *stream = nullptr;
};

/// The half of an exchange that packs and sends, or that receives and unpacks.
struct Transfer {
  const Launch &launch;
  /// Along each axis, indices at which no cell is packed or unpacked.
  const Box &untouched;
  bool isSending;
};

/// A call of MPI, which touches the message buffer alone.
using Errand = std::function<void()>;

/// An executor serves one call, and owns its scratch memory. Work may be done
/// later than it is asked for, but it takes effect in that order.
class Executor {
public:
  virtual ~Executor() = default;

  /// Enters the device, and checks what only the device can know of the arrays.
  /// `leave` follows even if this throws. True if scratch must be reserved
  /// anew.
  virtual bool enter(const CallOptions &options,
                     const Arguments &arguments) = 0;
  virtual void leave() noexcept = 0;

  /// Returns a block of `scratch` bytes, aligned to 256, which replaces the one
  /// before. Nothing that a run needs is allocated after this.
  virtual uintptr_t reserve(int64_t scratch, int64_t workspace) = 0;
  /// Makes the next `reserve` free the block before, however large that is.
  virtual void dropScratch() {}

  /// The bytes for saved states, where the caller names none. It is the same at
  /// every run.
  virtual int64_t spareBytes() = 0;

  /// `box` is not empty. Operands are as the frame has them at this moment.
  virtual void launch(const Launch &launch, const Box &box) = 0;
  virtual void clear(uintptr_t address, int64_t bytes) = 0;
  /// Exchanges the contents of two arrays that are alike.
  virtual void exchange(const Array &first, const Array &second) = 0;
  /// Copies between two buffers that are alike, but for the cells in `hole`,
  /// which is empty or lies within them. No gate stops it.
  virtual void copy(const Buffer &to, const Buffer &from, const Box &hole) = 0;

  /// Launches the kernel of a transfer on these rows of its table.
  virtual void launchTransfer(const Transfer &transfer, const Box &table) {
    launch(transfer.launch, table);
  }
  /// Runs `errand` on the calling thread, after the transfers before it. It
  /// must last until `wait`.
  virtual void passMessages(const Transfer &transfer, const Errand &errand) {
    // MPI knows nothing of streams. While it receives, the device may work.
    if (transfer.isSending)
      wait();
    else
      submit();
    errand();
  }
  /// Starts all that is held back, and says whether from now on that may
  /// include the sending of messages.
  virtual void holdSends(bool) {}
  /// How many times it would pay to hold back all that `offer` asks for, sends
  /// included. None of that is run.
  virtual int64_t countPassesHeld(const std::function<void()> & /*offer*/) {
    return 0;
  }

  /// Starts the work that a device has held back to send as one batch. A batch
  /// is cheap if one before it had the same kernels in the same order.
  virtual void submit() {}
  /// Called after each batch of a long loop, this keeps the host at most a few
  /// batches ahead of the device, and never lets the device run dry.
  virtual void pace() {}
  /// Null unless this run's kernels obey a gate. Each break is then waited for.
  virtual Gate *gate() { return nullptr; }
  /// Copies to the host. The bytes are there when `finish` returns.
  virtual void read(void *to, uintptr_t from, int64_t bytes) = 0;
  /// Copies from the host. The bytes must stay as they are until `wait`.
  virtual void write(uintptr_t to, const void *from, int64_t bytes) = 0;
  /// Returns when all the work so far is done, in the middle of a run.
  virtual void wait() = 0;
  /// Host memory that `read` and `write` are quick on. It replaces the block
  /// before, and is reserved along with scratch.
  virtual void *reserveOnHost(int64_t bytes) = 0;
  /// Ends a run: all its work is then done, or queued on the caller's stream.
  virtual void finish() = 0;
};

} // namespace halocline

#endif // HALOCLINE_RUNTIME_EXECUTOR_H
