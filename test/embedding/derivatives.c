/* Runs an adjoint and a tangent through their wrappers, and then the gradient
 * that saved_gradient.py has saved in the file that the argument names. */
#include "decay_stencils.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void expect(bool holds, const char *what) {
  if (holds)
    return;
  printf("wrong: %s; the last error is: %s\n", what, hc_last_error());
  exit(1);
}

static hc_float64_4d tracers(double *data) {
  return (hc_float64_4d){data, {3, 2, 4, 2}, {1, 3, 6, 24}};
}

static hc_float64_1d members(double *data) {
  return (hc_float64_1d){data, {2}, {1}};
}

/* The loop halves the tracers three times, and then breaks. */
static void test_wrappers(void) {
  static const int floor_of[6] = {0, 1, 2, 3, 3, 0};
  int8_t levels[6] = {0, 1, 2, 3, 9, -1};
  hc_int8_2d bottom = {levels, {3, 2}, {1, 3}};
  double c[48], by_c[48], moved[48], totals[2] = {0}, by_totals[2] = {1, 2};
  double by_small = 7, total = 0, slope = 0;
  for (int i = 0; i < 48; ++i) {
    int level = i / 6 % 4, member = i / 24;
    c[i] = 16 * (level + 1) * (member + 1);
    by_c[i] = moved[i] = 1;
  }

  expect(decay_adjoint_run(tracers(c), bottom, members(totals), 100,
                           tracers(by_c), members(by_totals), &by_small, 4, 0,
                           &total) == HC_OK,
         "the adjoint's status");
  expect(total == 90 && c[0] == 16 && totals[0] == 0, "the adjoint's values");
  for (int i = 0; i < 48; ++i) {
    int level = i / 6 % 4, member = i / 24;
    int seeds = level == floor_of[i % 6] ? 1 + 4 + (member + 1) : 1;
    expect(8 * by_c[i] == seeds, "the tracers' cotangent");
  }
  expect(by_totals[0] == 0 && by_totals[1] == 0 && by_small == 0,
         "the cotangents of what has no effect");

  expect(decay_tangent_run(tracers(c), bottom, members(totals), 100,
                           tracers(moved), members(by_totals), 0, &total,
                           &slope) == HC_OK,
         "the tangent's status");
  expect(total == 90 && c[0] == 2 && totals[1] == 60, "the tangent's values");
  expect(slope == 1.5 && moved[47] == 0.125 && by_totals[1] == 0.75,
         "the tangents");
}

static hc_status set_row(hc_call *call, int32_t position, double *data) {
  hc_array row = {sizeof(hc_array), data, HC_FLOAT64, HC_CPU, 0, 1, {3},
                  {sizeof(double)}, 0,    0};
  return hc_call_set_array(call, position, &row);
}

static void test_saved(const char *path) {
  hc_module *module = NULL;
  hc_call *call = NULL;
  double a[3] = {1, 2, -1}, by_a[3] = {9, 9, 9}, value = 0;
  expect(!hc_module_load(path, &module) &&
             !hc_call_create(module, "squares", &call) &&
             !set_row(call, 0, a) && !hc_call_set_int(call, 1, 3) &&
             !set_row(call, 2, by_a) && !hc_call_set_float(call, 3, 1) &&
             !hc_call_set_int(call, 4, 0) && !hc_call_run(call) &&
             !hc_call_get_float(call, 5, &value),
         "the saved call");
  expect(value == 258 && a[1] == 2, "the saved value");
  expect(by_a[0] == 8 && by_a[1] == 1024 && by_a[2] == -8,
         "the saved gradient");
  expect(!hc_call_set_int(call, 1, 9) &&
             hc_call_run(call) == HC_ERROR_NO_DERIVATIVE &&
             strstr(hc_last_error(), "it has grown to 65536, in pass 3"),
         "a break that fails");
  expect(!hc_call_set_int(call, 1, 3) && !hc_call_run(call) && by_a[1] == 1024,
         "the call after a failure");
  hc_call_release(call);
  hc_module_release(module);
}

int main(int argc, char **argv) {
  expect(argc == 2, "the arguments");
  test_wrappers();
  test_saved(argv[1]);
  return 0;
}
