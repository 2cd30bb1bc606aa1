// A block keeps tiles in shared memory, and a thread joins the steps of a march.
// RUN: stencil-opt %s --convert-stencil-to-affine=gpu --lower-affine --convert-loops-to-gpu | FileCheck %s

!field = !stencil.field<?x?x?xf64, halo = 2>

module {
func.func @plan() attributes {stencil.plan} {
  return
}
module @kernels {
  // The field's tile is 32 + 1 by 2 + 1, and its stage's is 32 + 1 by 2. The
  // stage is computed from the one into the other, in two rounds of 64 threads.
  // CHECK-LABEL: gpu.func @tiled
  // CHECK-SAME:  workgroup(%[[FIELD:[a-z0-9]*]] : memref<99xf64, {{[^>]*}}>>, %[[STAGE:[a-z0-9]*]] : memref<66xf64,
  // CHECK-SAME:  known_block_size = array<i32: 32, 2, 1>
  // CHECK:       gpu.barrier
  // CHECK-COUNT-2: memref.store {{.*}}, %[[FIELD]]
  // CHECK:       gpu.barrier
  // CHECK-COUNT-2: memref.load %[[FIELD]]
  // CHECK:       %[[PRODUCT:.*]] = arith.mulf
  // CHECK-NEXT:  memref.store %[[PRODUCT]], %[[STAGE]]
  // CHECK:       arith.mulf
  // CHECK:       gpu.barrier
  // CHECK-NOT:   arith.mulf
  // CHECK-COUNT-2: memref.load %[[STAGE]]
  // CHECK-NEXT:  arith.subf
  stencil.kernel @tiled order "xyz" attributes {
      stencil.config = #stencil.config<lanes = 32, rows = 2, shared = 1>} {
  ^bb0(%a: !field, %b: !field):
    %flux = stencil.stage in registers from [0, 0, 0] to [1, 0, 0] -> f64 {
      %p = stencil.read %a[0, 0, 0] : !field
      %q = stencil.read %a[0, 1, 0] : !field
      %v = arith.mulf %p, %q : f64
      stencil.yield %v : f64
    }
    %east = stencil.access %flux[1, 0, 0] : f64
    %west = stencil.access %flux[0, 0, 0] : f64
    %d = arith.subf %east, %west : f64
    stencil.write %d to %b : !field
  }

  // Both loads come before the first store, and a second loop takes an odd step.
  // CHECK-LABEL: gpu.func @joined
  // CHECK:       scf.for
  // CHECK-NOT:   memref.store
  // CHECK:       memref.load
  // CHECK-NOT:   memref.store
  // CHECK:       memref.load
  // CHECK-COUNT-2: memref.store
  // CHECK:       scf.for
  stencil.kernel @joined order "xyz" attributes {stencil.config =
      #stencil.config<lanes = 32, least_march = 8, most_march = 8, steps = 2>} {
  ^bb0(%a: !field, %b: !field):
    %v = stencil.read %a[0, 0, 0] : !field
    stencil.write %v to %b : !field
  }
}
}
