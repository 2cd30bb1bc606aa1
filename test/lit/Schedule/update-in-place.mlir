// A store that reads its own field needs no scratch if an outer axis is free.
// RUN: stencil-opt %s --stencil-check --stencil-schedule=target=cpu | FileCheck %s
// RUN: stencil-opt %s --stencil-check --stencil-schedule=target=cpu --convert-stencil-to-affine | FileCheck %s --check-prefix=LOOPS
// RUN: stencil-opt %s --stencil-check --stencil-schedule=target=gpu | FileCheck %s --check-prefix=GPU
// RUN: stencil-opt %s --stencil-check --stencil-schedule | FileCheck %s --check-prefix=GPU
// RUN: not stencil-opt %s --stencil-schedule=target=cpu --convert-stencil-to-affine=gpu 2>&1 | FileCheck %s --check-prefix=REFUSED
// REFUSED: overwrites what it reads, as only a CPU can

!f = !stencil.field<?x?x?xf64, halo = 1>

// CHECK-LABEL: func.func @sideways
// CHECK-NOT:   stencil.scratch
// CHECK:       stencil.launch
// CHECK-NOT:   stencil.launch
// GPU-LABEL:   func.func @sideways
// GPU:         stencil.scratch
func.func @sideways(%t: !f) {
  %a = stencil.load %t : !f
  %new = stencil.apply -> f64 {
    %south = stencil.access %a[1, -1, 0] : f64
    %north = stencil.access %a[0, 1, 0] : f64
    %sum = arith.addf %south, %north : f64
    stencil.yield %sum : f64
  }
  stencil.store %new to %t : !f
  return
}

// Threads would have to share out the points of a row.
// CHECK-LABEL: func.func @upright
// CHECK:       stencil.scratch
func.func @upright(%t: !f) {
  %a = stencil.load %t : !f
  %new = stencil.apply -> f64 {
    %above = stencil.access %a[0, 1, 1] : f64
    stencil.yield %above : f64
  }
  stencil.store %new to %t : !f
  return
}

// Only the row to the south has been overwritten by the time it is read.
// CHECK-LABEL: stencil.kernel @sideways_0
// CHECK-SAME:  stencil.in_place
// CHECK:       %[[OLD:.*]] = stencil.stage in rows from [0, -1, 0] to [1, 0, 0]
// CHECK-NEXT:    stencil.read %[[T:arg[0-9]+]][0, 0, 0]
// CHECK-DAG:   stencil.access %[[OLD]][1, -1, 0]
// CHECK-DAG:   stencil.read %[[T]][0, 1, 0]
// CHECK:       stencil.write %{{.*}} to %[[T]]

// LOOPS-LABEL: func.func @sideways_0
// LOOPS-SAME:  whole = "xy"
// LOOPS-SAME:  workspace_per_level = 16
