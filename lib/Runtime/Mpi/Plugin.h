/* What the runtime needs from MPI, in types that every MPI's ABI agrees on. */

#ifndef HALOCLINE_RUNTIME_MPI_PLUGIN_H
#define HALOCLINE_RUNTIME_MPI_PLUGIN_H

#include <stdint.h>

/* The plug-in's one symbol. Its number changes whenever this file does. */
#define HC_MPI_SYMBOL "halocline_mpi_2"

/* A private copy of the caller's communicator. */
struct hc_mpi_group;

struct hc_mpi_message {
  void *data;
  int32_t words; /* Of 8 bytes. */
  int32_t rank;
  int32_t is_outgoing;
};

/* A function that returns text returns NULL, or the cause of its failure. */
struct hc_mpi {
  /* `communicator` is a Fortran handle. */
  const char *(*open)(int64_t communicator, struct hc_mpi_group **group,
                      int32_t *rank, int32_t *size);
  /* Collective, like `open` and the next three. */
  void (*close)(struct hc_mpi_group *group);
  const char *(*gather)(struct hc_mpi_group *group, const void *own, void *all,
                        int32_t bytes);
  const char *(*broadcast)(struct hc_mpi_group *group, void *data,
                           int32_t bytes, int32_t root);
  /* Replaces each word by its sum over the ranks, or else by its maximum. */
  const char *(*combine)(struct hc_mpi_group *group, uint64_t *words,
                         int32_t count, int32_t is_sum);
  /* `wait` completes what the last `start` began, if anything. After a failure
   * of either, nothing more is received. */
  const char *(*start)(struct hc_mpi_group *group,
                       const struct hc_mpi_message *messages, int32_t count);
  const char *(*wait)(struct hc_mpi_group *group);
  int32_t (*is_cuda_aware)(void);
};

#endif /* HALOCLINE_RUNTIME_MPI_PLUGIN_H */
