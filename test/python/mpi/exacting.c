/* Makes Open MPI as awkward as other MPIs may be, and fails on demand. */

#include <mpi.h>

/* What is alive on this rank, and the largest count that was broadcast. */
long communicators, requests, longest_broadcast;
/* Each makes the next call of its function fail. */
long fail_dup, fail_send, fail_wait;

static int takes(long *failure) {
  long was = *failure;
  *failure = 0;
  return was != 0;
}

int MPI_Comm_dup(MPI_Comm given, MPI_Comm *copy) {
  if (takes(&fail_dup)) {
    PMPI_Comm_call_errhandler(given, MPI_ERR_INTERN);
    return MPI_ERR_INTERN;
  }
  ++communicators;
  return PMPI_Comm_dup(given, copy);
}

/* The standard lets it wait for the other ranks. */
int MPI_Comm_free(MPI_Comm *communicator) {
  --communicators;
  PMPI_Barrier(*communicator);
  return PMPI_Comm_free(communicator);
}

/* A fault that some MPIs have: unsigned words compare as signed. */
int MPI_Allreduce(const void *own, void *all, int count, MPI_Datatype type,
                  MPI_Op operation, MPI_Comm communicator) {
  if (type == MPI_UINT64_T && operation == MPI_MAX)
    type = MPI_INT64_T;
  return PMPI_Allreduce(own, all, count, type, operation, communicator);
}

int MPI_Bcast(void *data, int count, MPI_Datatype type, int root,
              MPI_Comm communicator) {
  if (count > longest_broadcast)
    longest_broadcast = count;
  return PMPI_Bcast(data, count, type, root, communicator);
}

int MPI_Isend(const void *data, int count, MPI_Datatype type, int rank, int tag,
              MPI_Comm communicator, MPI_Request *request) {
  if (takes(&fail_send))
    return MPI_ERR_BUFFER;
  ++requests;
  return PMPI_Isend(data, count, type, rank, tag, communicator, request);
}

int MPI_Irecv(void *data, int count, MPI_Datatype type, int rank, int tag,
              MPI_Comm communicator, MPI_Request *request) {
  ++requests;
  return PMPI_Irecv(data, count, type, rank, tag, communicator, request);
}

int MPI_Wait(MPI_Request *request, MPI_Status *status) {
  --requests;
  int code = PMPI_Wait(request, status);
  return takes(&fail_wait) ? MPI_ERR_TRUNCATE : code;
}

int MPI_Request_free(MPI_Request *request) {
  --requests;
  return PMPI_Request_free(request);
}
