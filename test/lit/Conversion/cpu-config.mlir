// A CPU kernel's configuration follows from its target, and its loops obey it.
// RUN: stencil-opt %s --stencil-set-target=target=x86-64-v3 --stencil-configure | FileCheck %s -DSLIDING=5
// RUN: stencil-opt %s --stencil-set-target=target=x86-64-v4 --stencil-configure | FileCheck %s -DSLIDING=3
// RUN: stencil-opt %s --convert-stencil-to-affine --lower-affine --convert-loops-to-vector | FileCheck %s --check-prefix=LOOPS

!f = !stencil.field<?x?x?xf64, halo = 1>

module {
func.func @plan() attributes {stencil.plan} {
  return
}
module @kernels {
  // CHECK-LABEL: stencil.kernel @chosen
  // CHECK-SAME:  sliding = [[SLIDING]], prefetch = 512, streams = 1
  // LOOPS-LABEL: func.func @chosen
  // LOOPS:       scf.for {{.*}} step %c32
  // LOOPS:       scf.for {{.*}} step %c4096
  // LOOPS:       vector.store {{.*}} nontemporal = true{{.*}} vector<8xf64>
  stencil.kernel @chosen order "xyz" {
  ^bb0(%in: !f, %out: !f):
    %a = stencil.read %in[0, 0, -1] : !f
    %b = stencil.read %in[0, 0, 1] : !f
    %c = arith.subf %a, %b : f64
    stencil.write %c to %out : !f
  }

  // CHECK-LABEL: stencil.kernel @given
  // CHECK-SAME:  #stencil.config<width = 100, height = 7, vector_bits = 128>
  // LOOPS-LABEL: func.func @given
  // LOOPS:       scf.for {{.*}} step %c7
  // LOOPS:       scf.for {{.*}} step %c100
  // LOOPS-NOT:   {{prefetch|nontemporal}}
  // LOOPS:       vector.store {{.*}} vector<2xf64>
  stencil.kernel @given order "xyz" attributes {stencil.config =
      #stencil.config<width = 100, height = 7, vector_bits = 128>} {
  ^bb0(%in: !f, %out: !f):
    %a = stencil.read %in[0, 0, -1] : !f
    %b = stencil.read %in[0, 0, 1] : !f
    %c = arith.subf %a, %b : f64
    stencil.write %c to %out : !f
  }
}
}
