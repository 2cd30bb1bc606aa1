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
  /* The messages under way, with room for one to and from every rank. */
  int pending;
  struct Transfer {
    MPI_Request request;
    int isOutgoing;
  } transfers[];
};

static const char *explain(int code) {
  static _Thread_local char text[MPI_MAX_ERROR_STRING];
  int length;
  if (code == MPI_SUCCESS)
    return NULL;
  MPI_Error_string(code, text, &length);
  return text;
}

/* Why this thread may not call MPI now, or NULL. */
static const char *findObstacle(void) {
  int started, ended, level, isMain;
  MPI_Initialized(&started);
  MPI_Finalized(&ended);
  if (!started || ended)
    return "MPI is not running; call MPI_Init first and MPI_Finalize last, and "
           "build the plug-in with the MPI that the program uses";
  MPI_Query_thread(&level);
  MPI_Is_thread_main(&isMain);
  if (level < MPI_THREAD_SERIALIZED && !isMain)
    return "only the thread that started MPI may use it; call from that "
           "thread, or ask MPI_Init_thread for MPI_THREAD_SERIALIZED";
  return NULL;
}

/* The caller's error handler would end the program, so it is set aside. The
 * copy inherits the one that returns. */
static int duplicate(MPI_Comm given, MPI_Comm *own) {
  MPI_Errhandler callers;
  MPI_Comm_get_errhandler(given, &callers);
  MPI_Comm_set_errhandler(given, MPI_ERRORS_RETURN);
  int code = MPI_Comm_dup(given, own);
  MPI_Comm_set_errhandler(given, callers);
  MPI_Errhandler_free(&callers);
  return code;
}

static const char *openGroup(int64_t handle, struct hc_mpi_group **opened,
                             int32_t *rank, int32_t *size) {
  const char *failure = findObstacle();
  if (failure)
    return failure;
  if (handle != (MPI_Fint)handle)
    return "it is no Fortran handle; convert it with MPI_Comm_c2f";
  MPI_Comm given = MPI_Comm_f2c((MPI_Fint)handle);
  if (given == MPI_COMM_NULL || !given)
    return "it is null, or has been freed";
  int isInter;
  MPI_Comm_test_inter(given, &isInter);
  if (isInter)
    return "it is an intercommunicator; merge it with MPI_Intercomm_merge";
  MPI_Comm_rank(given, rank);
  MPI_Comm_size(given, size);
  struct hc_mpi_group *group =
      calloc(1, sizeof *group + 2 * (size_t)*size * sizeof(struct Transfer));
  if (!group)
    return "out of memory";
  failure = explain(duplicate(given, &group->communicator));
  if (failure)
    free(group);
  else
    *opened = group;
  return failure;
}

static void closeGroup(struct hc_mpi_group *group) {
  MPI_Comm_free(&group->communicator);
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

static void flipSigns(uint64_t *words, int32_t count) {
  for (int32_t i = 0; i < count; ++i)
    words[i] ^= UINT64_C(1) << 63;
}

/* Every call starts with this, so it alone looks for an obstacle. */
static const char *combine(struct hc_mpi_group *group, uint64_t *words,
                           int32_t count, int32_t isSum) {
  const char *obstacle = findObstacle();
  if (obstacle)
    return obstacle;
  if (isSum)
    return explain(MPI_Allreduce(MPI_IN_PLACE, words, count, MPI_UINT64_T,
                                 MPI_SUM, group->communicator));
  /* Some MPIs compare unsigned words as signed, so they get signed ones. */
  flipSigns(words, count);
  int code = MPI_Allreduce(MPI_IN_PLACE, words, count, MPI_INT64_T, MPI_MAX,
                           group->communicator);
  flipSigns(words, count);
  return explain(code);
}

/* After a failure, no message may arrive in a buffer that its owner will free.
 * A send cannot be taken back, and its receiver may never come. */
static const char *abandonOn(int code, struct hc_mpi_group *group) {
  while (code != MPI_SUCCESS && group->pending > 0) {
    struct Transfer *transfer = &group->transfers[--group->pending];
    if (transfer->isOutgoing) {
      MPI_Request_free(&transfer->request);
    } else {
      MPI_Cancel(&transfer->request);
      MPI_Wait(&transfer->request, MPI_STATUS_IGNORE);
    }
  }
  return explain(code);
}

/* One tag serves, since messages between two ranks keep their order. */
static const char *start(struct hc_mpi_group *group,
                         const struct hc_mpi_message *messages, int32_t count) {
  int code = MPI_SUCCESS;
  while (group->pending < count && code == MPI_SUCCESS) {
    struct hc_mpi_message message = messages[group->pending];
    struct Transfer *transfer = &group->transfers[group->pending];
    transfer->isOutgoing = message.is_outgoing;
    if (message.is_outgoing)
      code = MPI_Isend(message.data, message.words, MPI_UINT64_T, message.rank,
                       0, group->communicator, &transfer->request);
    else
      code = MPI_Irecv(message.data, message.words, MPI_UINT64_T, message.rank,
                       0, group->communicator, &transfer->request);
    group->pending += code == MPI_SUCCESS;
  }
  return abandonOn(code, group);
}

/* MPI_Waitall would say only that some message has failed, and not why. */
static const char *waitForAll(struct hc_mpi_group *group) {
  int code = MPI_SUCCESS;
  while (group->pending > 0 && code == MPI_SUCCESS)
    code = MPI_Wait(&group->transfers[--group->pending].request,
                    MPI_STATUS_IGNORE);
  return abandonOn(code, group);
}

static int32_t isCudaAware(void) {
#if defined(MPIX_CUDA_AWARE_SUPPORT) && MPIX_CUDA_AWARE_SUPPORT
  return MPIX_Query_cuda_support();
#else
  return 0;
#endif
}

__attribute__((visibility("default"))) const struct hc_mpi halocline_mpi_2 = {
    openGroup, closeGroup, gather,     broadcast,
    combine,   start,      waitForAll, isCudaAware};
