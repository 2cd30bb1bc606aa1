/* Pentadiagonal solves, for a row of columns at a time. */

/* The factors of one row of columns stay in the cache, so `work` is unused. */
void run(double *restrict x, const double *const *diagonals,
         const double *restrict rhs, double *const *work, long nx, long ny,
         long nz) {
  const double *a = diagonals[0], *b = diagonals[1], *c = diagonals[2];
  const double *d = diagonals[3], *e = diagonals[4];
#pragma omp parallel
  {
    /* Level k is at k + 2, with zeros beyond the ends. */
    double p[nz + 2][nx], q[nz + 2][nx], r[nz + 4][nx];
    for (long k = 0; k < 2; k++)
      for (long i = 0; i < nx; i++)
        p[k][i] = q[k][i] = r[k][i] = r[nz + 2 + k][i] = 0;
#pragma omp for
    for (long j = 0; j < ny; j++) {
      for (long k = 0; k < nz; k++)
#pragma omp simd
        for (long i = 0; i < nx; i++) {
          long n = (k * ny + j) * nx + i;
          double lower = b[n] - a[n] * p[k][i];
          double scale = 1 / (c[n] - a[n] * q[k][i] - lower * p[k + 1][i]);
          p[k + 2][i] = (d[n] - lower * q[k + 1][i]) * scale;
          q[k + 2][i] = e[n] * scale;
          r[k + 2][i] = (rhs[n] - a[n] * r[k][i] - lower * r[k + 1][i]) * scale;
        }
      for (long k = nz + 1; k >= 2; k--)
#pragma omp simd
        for (long i = 0; i < nx; i++) {
          r[k][i] -= p[k][i] * r[k + 1][i] + q[k][i] * r[k + 2][i];
          x[((k - 2) * ny + j) * nx + i] = r[k][i];
        }
    }
  }
}
