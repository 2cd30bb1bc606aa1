// A row that is read at five offsets is loaded once a step, and then shifted.
// RUN: stencil-opt %s --convert-stencil-to-affine --lower-affine --convert-loops-to-vector | FileCheck %s
// RUN: stencil-opt %s --stencil-set-target=target=x86-64-v4 --convert-stencil-to-affine --lower-affine --convert-loops-to-vector=bits=512 | FileCheck %s --check-prefix=LINE
// RUN: stencil-opt %s --emit=asm --target=x86-64 -o %t
// RUN: stencil-opt %s --emit=asm --target=x86-64-v4 -o %t

!f = !stencil.field<?x?xf64>

module {
func.func @plan() attributes {stencil.plan} {
  return
}
module @kernels {
  // CHECK-LABEL: func.func @wide
  // CHECK:       %[[FIRST:.*]] = vector.load
  // CHECK:       %[[START:.*]] = vector.shuffle %[[FIRST]], %[[FIRST]] [4, 5, 6, 7, 8, 9, 10, 11]
  // CHECK:       scf.for {{.*}} iter_args(%[[LAST:.*]] = %[[START]])
  // CHECK:         %[[NEW:.*]] = vector.load
  // CHECK-NOT:     vector.load
  // CHECK:         vector.shuffle %[[LAST]], %[[NEW]] [4, 5, 6, 7, 8, 9, 10, 11]
  // CHECK-NOT:     vector.load
  // CHECK:         vector.shuffle %[[LAST]], %[[NEW]] [8, 9, 10, 11, 12, 13, 14, 15]
  // CHECK-NOT:     vector.load
  // CHECK:         scf.yield %[[NEW]]
  stencil.kernel @wide order "xy" {
  ^bb0(%in: !f, %out: !f):
    %a = stencil.read %in[-2, 0] : !f
    %b = stencil.read %in[-1, 0] : !f
    %c = stencil.read %in[0, 0] : !f
    %d = stencil.read %in[1, 0] : !f
    %e = stencil.read %in[2, 0] : !f
    %ab = arith.addf %a, %b : f64
    %cd = arith.addf %c, %d : f64
    %four = arith.mulf %ab, %cd : f64
    %five = arith.subf %four, %e : f64
    stencil.write %five to %out : !f
  }

  // One of the five lies in another row. Four slide only in the longest vectors.
  // CHECK-LABEL: func.func @narrow
  // CHECK-NOT:   vector.shuffle
  // LINE-LABEL:  func.func @narrow
  // LINE:        vector.shuffle
  stencil.kernel @narrow order "xy" {
  ^bb0(%in: !f, %out: !f):
    %a = stencil.read %in[-2, 0] : !f
    %b = stencil.read %in[-1, 0] : !f
    %c = stencil.read %in[0, 0] : !f
    %d = stencil.read %in[1, 0] : !f
    %e = stencil.read %in[2, 1] : !f
    %ab = arith.addf %a, %b : f64
    %cd = arith.addf %c, %d : f64
    %four = arith.mulf %ab, %cd : f64
    %five = arith.subf %four, %e : f64
    stencil.write %five to %out : !f
  }
}
}
