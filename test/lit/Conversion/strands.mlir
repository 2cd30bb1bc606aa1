// Statements that share nothing take few fields to a loop, and write last.
// RUN: stencil-opt %s --convert-stencil-to-affine | FileCheck %s
// RUN: stencil-opt %s --stencil-to-cpu -o %t

!f = !stencil.field<?x?xf64>

module {
func.func @plan() attributes {stencil.plan} {
  return
}
module @kernels {
  // Both loops load the field that they share.
  // CHECK-LABEL:   func.func @apart
  // CHECK:         affine.parallel
  // CHECK-COUNT-3:   memref.load
  // CHECK-COUNT-2:   memref.store
  // CHECK:         affine.parallel
  // CHECK-COUNT-3:   memref.load
  // CHECK:           memref.store
  // CHECK-NOT:     affine.parallel
  stencil.kernel @apart order "xy" {
  ^bb0(%shared: !f, %a: !f, %b: !f, %c: !f, %d: !f):
    %s = stencil.read %shared[1, 0] : !f
    %a0 = stencil.read %a[0, 0] : !f
    %a1 = arith.addf %a0, %s : f64
    stencil.write %a1 to %a : !f
    %b0 = stencil.read %b[0, 0] : !f
    %b1 = arith.mulf %b0, %a1 : f64
    stencil.write %b1 to %b : !f
    %c0 = stencil.read %c[0, 0] : !f
    %d0 = stencil.read %d[0, 0] : !f
    %c1 = arith.addf %c0, %s : f64
    %c2 = arith.mulf %c1, %d0 : f64
    stencil.write %c2 to %c : !f
  }

  // Parts that repeat four loads are for crowded fields only.
  // CHECK-LABEL:   func.func @both_ways
  // CHECK-COUNT-5: memref.extract_aligned_pointer_as_index
  // CHECK:         %[[CROWDED:.*]] = arith.cmpi sle
  // CHECK:         scf.if %[[CROWDED]] {
  // CHECK-COUNT-2:   affine.parallel
  // CHECK-NOT:       affine.parallel
  // CHECK:         } else {
  // CHECK:           affine.parallel
  // CHECK-NOT:       affine.parallel
  stencil.kernel @both_ways order "xy" {
  ^bb0(%shared: !f, %a: !f, %b: !f, %c: !f, %d: !f):
    %e = stencil.read %shared[1, 0] : !f
    %w = stencil.read %shared[-1, 0] : !f
    %n = stencil.read %shared[0, 1] : !f
    %s = stencil.read %shared[0, -1] : !f
    %a1 = arith.addf %e, %w : f64
    %a2 = arith.addf %n, %s : f64
    %a3 = arith.mulf %a1, %a2 : f64
    stencil.write %a3 to %a : !f
    stencil.write %a2 to %b : !f
    %c1 = arith.subf %e, %w : f64
    %c2 = arith.subf %n, %s : f64
    %c3 = arith.mulf %c1, %c2 : f64
    stencil.write %c3 to %c : !f
    stencil.write %c2 to %d : !f
  }

  // A field that one writes and the other reads keeps them together, in order.
  // CHECK-LABEL: func.func @tied
  // CHECK:       affine.parallel
  // CHECK-NOT:   affine.parallel
  // CHECK:         memref.store %{{.*}}, %[[C:arg[0-9]+]][
  // CHECK-NOT:   affine.parallel
  // CHECK:         memref.load %[[C]][
  // CHECK-NOT:   affine.parallel
  stencil.kernel @tied order "xy" {
  ^bb0(%a: !f, %b: !f, %c: !f, %d: !f, %e: !f):
    %a0 = stencil.read %a[0, 0] : !f
    %b0 = stencil.read %b[0, 0] : !f
    %sum = arith.addf %a0, %b0 : f64
    stencil.write %sum to %c : !f
    %c0 = stencil.read %c[0, 0] : !f
    %d0 = stencil.read %d[0, 0] : !f
    %product = arith.mulf %c0, %d0 : f64
    stencil.write %product to %e : !f
  }
}
}
