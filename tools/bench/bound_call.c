/* Prints the seconds that a bound call of a saved module takes on a tiny grid.
 * The entry's arguments are float64 fields of three axes, with halo 3. */

#include "halocline.h"

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { EXTENT = 4 + 2 * 3, CALLS = 20000, SAMPLES = 9 };

static void check(hc_status status) {
  if (status == HC_OK)
    return;
  fprintf(stderr, "%s\n", hc_last_error());
  exit(1);
}

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

int main(int argc, char **argv) {
  hc_module *module;
  hc_call *call;
  const char *entry;
  int32_t arguments, results;
  check(hc_module_load(argv[argc - 1], &module));
  check(hc_module_entry_name(module, 0, &entry));
  check(hc_entry_counts(module, entry, &arguments, &results));
  check(hc_call_create(module, entry, &call));
  for (int32_t n = 0; n < arguments; n++) {
    hc_array array = {.struct_size = sizeof array,
                      .data = calloc(EXTENT * EXTENT * EXTENT, 8),
                      .type = HC_FLOAT64,
                      .rank = 3,
                      .extents = {EXTENT, EXTENT, EXTENT},
                      .strides = {8 * EXTENT * EXTENT, 8 * EXTENT, 8}};
    check(hc_call_set_array(call, n, &array));
  }
  for (int sample = 0; sample < SAMPLES; sample++) {
    double start = now();
    for (int n = 0; n < CALLS; n++)
      check(hc_call_run(call));
    printf("%g\n", (now() - start) / CALLS);
  }
}
