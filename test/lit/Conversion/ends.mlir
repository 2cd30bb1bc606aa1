// The masked vectors at the ends of a row abut the whole ones, and a step of
// those fills one cache line.
// RUN: stencil-opt %s --convert-stencil-to-affine --lower-affine -o %t
// RUN: stencil-opt %t --convert-loops-to-vector=bits=256 | FileCheck %s -DLANES=4
// RUN: stencil-opt %t --convert-loops-to-vector=bits=512 | FileCheck %s -DLANES=8

!f = !stencil.field<?x?xf64>

module {
func.func @plan() attributes {stencil.plan} {
  return
}
module @kernels {
  // CHECK:     vector.store {{.*}} nontemporal = true{{.*}} vector<8xf64>
  // CHECK:     %[[BEGUN:.*]] = arith.cmpi sge, {{.*}} vector<[[LANES]]xi64>
  // CHECK:     %[[BELOW:.*]] = arith.cmpi slt, {{.*}} vector<[[LANES]]xi64>
  // CHECK:     %[[MASK:.*]] = arith.andi %[[BEGUN]], %[[BELOW]]
  // CHECK:     vector.maskedstore {{.*}} %[[MASK]], {{.*}} vector<[[LANES]]xf64>
  stencil.kernel @copy order "xy" {
  ^bb0(%in: !f, %out: !f):
    %a = stencil.read %in[0, 0] : !f
    stencil.write %a to %out : !f
  }
}
}
