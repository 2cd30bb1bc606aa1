// A small stride is loaded in whole registers, which end with the last lane.
// RUN: stencil-opt %s --convert-stencil-to-affine --lower-affine --convert-loops-to-vector=bits=512 | FileCheck %s
// RUN: stencil-opt %s --emit=asm --target=x86-64 -o %t

!f = !stencil.field<?xf64, strides = [3]>

module {
func.func @plan() attributes {stencil.plan} {
  return
}
module @kernels {
  // CHECK:         arith.constant 14 : index
  // CHECK-COUNT-3: vector.load {{.*}} vector<8xf64>
  // CHECK-NOT:     vector.load
  // CHECK:         arith.constant dense<[true, false, false, true, false, false, true, false]>
  // CHECK-COUNT-3: vector.maskedstore
  // CHECK-NOT:     vector.store
  // CHECK-COUNT-3: vector.maskedload
  stencil.kernel @copy order "x" {
  ^bb0(%in: !f, %out: !f):
    %a = stencil.read %in[0] : !f
    stencil.write %a to %out : !f
  }
}
}
