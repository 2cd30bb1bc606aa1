/* Counts what a rank sends, through MPI's profiling interface. */

#include <mpi.h>

long messages_to[64], bytes_sent, reductions;

int MPI_Isend(const void *data, int count, MPI_Datatype type, int rank, int tag,
              MPI_Comm communicator, MPI_Request *request) {
  int size;
  PMPI_Type_size(type, &size);
  bytes_sent += (long)count * size;
  ++messages_to[rank];
  return PMPI_Isend(data, count, type, rank, tag, communicator, request);
}

int MPI_Allreduce(const void *own, void *all, int count, MPI_Datatype type,
                  MPI_Op operation, MPI_Comm communicator) {
  ++reductions;
  return PMPI_Allreduce(own, all, count, type, operation, communicator);
}

/* The next wait for a message notes what this cell holds by then. */
const double *watched;
double seen;

int MPI_Wait(MPI_Request *request, MPI_Status *status) {
  if (watched)
    seen = *watched;
  watched = 0;
  return PMPI_Wait(request, status);
}
