/* The only code that calls MPI. Build it with the MPI that the host uses:
 *
 *   mpicc -O2 -shared -fPIC Plugin.c -o libhalocline_mpi.so
 */

#include "Plugin.h"

#include <mpi.h>
#include <stdlib.h>
#ifdef OPEN_MPI
#include <mpi-ext.h>
#endif

struct hc_mpi_group {
  MPI_Comm communicator;
  /* Room for a message to and from every rank. */
  MPI_Request *requests;
  int pending;
};

static const char *explain(int code) {
  static _Thread_local char text[MPI_MAX_ERROR_STRING];
  int length;
  if (code == MPI_SUCCESS)
    return NULL;
  MPI_Error_string(code, text, &length);
  return text;
}

static int isRunning(void) {
  int started, ended;
  MPI_Initialized(&started);
  MPI_Finalized(&ended);
  return started && !ended;
}

static const char *const notRunning =
    "MPI is not running; call MPI_Init first and MPI_Finalize last, and build "
    "the plug-in with the MPI that the program uses";

static const char *openGroup(int64_t handle, struct hc_mpi_group **opened,
                             int32_t *rank, int32_t *size) {
  if (!isRunning())
    return notRunning;
  MPI_Comm given = MPI_Comm_f2c((MPI_Fint)handle);
  if (given == MPI_COMM_NULL || !given)
    return "the communicator is null";
  MPI_Comm own;
  int code = MPI_Comm_dup(given, &own);
  if (code != MPI_SUCCESS)
    return explain(code);
  MPI_Comm_set_errhandler(own, MPI_ERRORS_RETURN);
  MPI_Comm_rank(own, rank);
  MPI_Comm_size(own, size);
  struct hc_mpi_group *group = malloc(sizeof *group);
  MPI_Request *requests = calloc(2 * (size_t)*size, sizeof(MPI_Request));
  if (!group || !requests) {
    free(group);
    free(requests);
    return "out of memory";
  }
  *group = (struct hc_mpi_group){own, requests, 0};
  *opened = group;
  return NULL;
}

static void closeGroup(struct hc_mpi_group *group) {
  if (isRunning())
    MPI_Comm_free(&group->communicator);
  free(group->requests);
  free(group);
}

static const char *gather(struct hc_mpi_group *group, const void *own,
                          void *all, int32_t bytes) {
  return explain(MPI_Allgather(own, bytes, MPI_BYTE, all, bytes, MPI_BYTE,
                               group->communicator));
}

static const char *broadcast(struct hc_mpi_group *group, void *data,
                             int32_t bytes, int32_t root) {
  return explain(MPI_Bcast(data, bytes, MPI_BYTE, root, group->communicator));
}

/* Every call starts with this, so it alone looks for a finalised MPI. */
static const char *combine(struct hc_mpi_group *group, uint64_t *words,
                           int32_t count, int32_t isSum) {
  if (!isRunning())
    return notRunning;
  return explain(MPI_Allreduce(MPI_IN_PLACE, words, count, MPI_UINT64_T,
                               isSum ? MPI_SUM : MPI_MAX, group->communicator));
}

static const char *start(struct hc_mpi_group *group,
                         const struct hc_mpi_message *messages, int32_t count) {
  int code = MPI_SUCCESS;
  for (group->pending = 0; group->pending < count && code == MPI_SUCCESS;) {
    struct hc_mpi_message message = messages[group->pending];
    MPI_Request *request = &group->requests[group->pending++];
    if (message.is_outgoing)
      code = MPI_Isend(message.data, message.words, MPI_UINT64_T, message.rank,
                       0, group->communicator, request);
    else
      code = MPI_Irecv(message.data, message.words, MPI_UINT64_T, message.rank,
                       0, group->communicator, request);
  }
  return explain(code);
}

static const char *waitForAll(struct hc_mpi_group *group) {
  return explain(
      MPI_Waitall(group->pending, group->requests, MPI_STATUSES_IGNORE));
}

static int32_t isCudaAware(void) {
#if defined(MPIX_CUDA_AWARE_SUPPORT) && MPIX_CUDA_AWARE_SUPPORT
  return MPIX_Query_cuda_support();
#else
  return 0;
#endif
}

__attribute__((visibility("default"))) const struct hc_mpi halocline_mpi_1 = {
    openGroup, closeGroup, gather,     broadcast,
    combine,   start,      waitForAll, isCudaAware};
