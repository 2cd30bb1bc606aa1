// The C interface to runs on many ranks.

#include "CAPI/Descriptors.h"
#include "Runtime/Mpi/Decomposition.h"

using namespace halocline;
using namespace halocline::capi;

static void create(int64_t communicator, const int64_t *low,
                   const int64_t *high,
                   std::optional<mpi::Decomposition::Size> holesIn,
                   hc_decomposition **decomposition) {
  nonNull(decomposition, "decomposition");
  Box cells;
  std::copy_n(nonNull(low, "low"), 2, cells.low.begin());
  std::copy_n(nonNull(high, "high"), 2, cells.high.begin());
  *decomposition = new hc_decomposition{
      std::make_shared<mpi::Decomposition>(communicator, cells, holesIn)};
}

hc_status hc_decomposition_create(int64_t communicator, const int64_t low[2],
                                  const int64_t high[2],
                                  hc_decomposition **decomposition) {
  return guarded([&] { create(communicator, low, high, {}, decomposition); });
}

hc_status hc_decomposition_create_with_holes(int64_t communicator,
                                             const int64_t low[2],
                                             const int64_t high[2],
                                             const int64_t size[2],
                                             hc_decomposition **decomposition) {
  return guarded([&] {
    mpi::Decomposition::Size cells;
    std::copy_n(nonNull(size, "size"), 2, cells.begin());
    create(communicator, low, high, cells, decomposition);
  });
}

void hc_decomposition_release(hc_decomposition *decomposition) {
  delete decomposition;
}

hc_status hc_decomposition_refuse(const hc_decomposition *decomposition,
                                  hc_status status, const char *message) {
  return guarded([&] {
    nonNull(decomposition, "decomposition");
    decomposition->shared->communicator.agree(mpi::attempt([&] {
      bool isKnown = status > HC_OK && status <= HC_ERROR_NO_DERIVATIVE;
      fail(isKnown ? static_cast<Fault>(status) : Fault::Argument,
           {nonNull(message, "message")});
    }));
  });
}
