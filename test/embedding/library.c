/* Tests the C wrappers that take the interior's bounds, on one rank or more. */
#include "library_stencils.h"

#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define EXPECT(condition) expect(condition, #condition, __LINE__)

static void expect(int holds, const char *condition, int line) {
  if (holds)
    return;
  fprintf(stderr, "line %d: %s\n%s\n", line, condition, hc_last_error());
  exit(EXIT_FAILURE);
}

static void halos_may_be_wider_but_not_narrower(void) {
  float out[5][6] = {{0}}, c[3][4];
  for (int j = 0; j < 3; ++j)
    for (int i = 0; i < 4; ++i)
      c[j][i] = (float)(10 * j + i);
  hc_float32_2d_at wide = {out[0], {6, 5}, {1, 6}, {-2, -2}};
  hc_float32_2d_at exact = {c[0], {4, 3}, {1, 4}, {-1, -1}};
  int64_t low[] = {0, 0}, high[] = {2, 1}, beyond[] = {2, 2},
          far[] = {INT64_MAX, 1};
  EXPECT(smooth_float32_within(2, low, beyond, wide, exact, 2) ==
         HC_ERROR_ARGUMENT);
  EXPECT(strstr(hc_last_error(), "-1 to 1 along y, but needs -1 to 2") != NULL);
  EXPECT(smooth_float32_within(2, low, far, wide, exact, 2) ==
         HC_ERROR_ARGUMENT);
  EXPECT(smooth_float32_within(4, low, high, wide, exact, 2) ==
         HC_ERROR_ARGUMENT);
  EXPECT(smooth_float32_within(2, NULL, high, wide, exact, 2) ==
         HC_ERROR_ARGUMENT);
  EXPECT(smooth_float32_within(2, low, high, wide, exact, 2) == HC_OK);
  for (int j = 0; j < 5; ++j)
    for (int i = 0; i < 6; ++i)
      EXPECT(out[j][i] == (j != 2 ? 0 : i == 2 ? 62 : i == 3 ? 66 : 0));
}

/* Each rank has two cells, and the last of them the face that follows. */
static void ranks_share_faces_and_refusals(void) {
  int rank = 0, ranks = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  int64_t low[] = {2 * rank, 0}, high[] = {2 * rank + 2, 1};
  hc_decomposition *shares = NULL;
  EXPECT(!hc_decomposition_create(MPI_Comm_c2f(MPI_COMM_WORLD), low, high,
                                  &shares));
  EXPECT(sample_decompose(shares) == HC_OK);
  hc_decomposition_release(shares);

  double u[4] = {0}, entries[] = {5, 7}, total = 0;
  hc_float64_1d table = {entries, {2}, {1}};
  hc_float64_1d_at no_face = {u, {3}, {1}, {low[0] - 1}};
  EXPECT(shared_faces_within(1, low, high, no_face, table, &total) ==
         HC_ERROR_ARGUMENT);
  EXPECT(strstr(hc_last_error(), "the face after them") && u[1] == 0);
  hc_float64_1d_at faces = {u, {4}, {1}, {low[0] - 1}};
  EXPECT(shared_faces_within(1, low, high, faces, table, &total) == HC_OK);
  EXPECT(total == 5 + 14 * ranks && u[0] == 0 && u[1] == (rank ? 7 : 5));
  EXPECT(u[3] == (rank + 1 == ranks ? 7 : 0));
}

int main(void) {
  int provided = 0;
  MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &provided);
  halos_may_be_wider_but_not_narrower();
  ranks_share_faces_and_refusals();
  MPI_Finalize();
  return 0;
}
