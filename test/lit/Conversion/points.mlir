// Reads, writes and sums at a point, as scalars and then as vectors.
// RUN: stencil-opt %s --convert-stencil-to-affine | FileCheck %s
// RUN: stencil-opt %s --convert-stencil-to-affine --lower-affine --convert-loops-to-vector | FileCheck %s --check-prefix=VECTOR
// RUN: stencil-opt %s --convert-stencil-to-affine=gpu | FileCheck %s --check-prefix=GPU
// RUN: stencil-opt %s --emit=asm --target=x86-64 -o %t
// RUN: stencil-opt %s --emit=asm --target=x86-64-v3 | FileCheck %s --check-prefix=ASM
// RUN: stencil-opt %s --emit=asm --target=x86-64-v4 | FileCheck %s --check-prefix=ASM
// RUN: not stencil-opt %s --convert-loops-to-vector=bits=100 2>&1 | FileCheck %s --check-prefix=BITS
// RUN: stencil-opt %s --stencil-to-nvvm -o %t

// ASM-DAG: vmovnt
// ASM-DAG: sfence
// BITS: vectors need a power of two from 64 to 1024 bits, not 100

!f = !stencil.field<?x?xf32>
!strided = !stencil.field<?x?xf32, strides = [?, ?]>
!sum = !stencil.field<80xi64>

module {
func.func @plan() attributes {stencil.plan} {
  return
}
module @kernels {
  // A guard masks the lanes' axis, and clamps the others.
  // CHECK-LABEL: func.func @guarded
  // CHECK:       affine.parallel
  // CHECK:         arith.minsi
  // CHECK:         scf.if {{.*}} -> (f32)
  // CHECK-NEXT:      memref.load
  // VECTOR-LABEL: func.func @guarded
  // VECTOR:       vector.load {{.*}} vector<16xf32>
  // VECTOR:       vector.maskedload {{.*}} into vector<8xf32>
  // GPU-LABEL: func.func @guarded
  // GPU:       arith.maxsi
  // GPU:       arith.minsi
  // GPU-NOT:   scf.if
  // GPU:       memref.load
  stencil.kernel @guarded order "xy" {
  ^bb0(%in: !f, %out: !f):
    %a = stencil.read %in[-1, 1] guard("x_low, y_high") : !f
    stencil.write %a to %out : !f
  }

  // A read that no index moves is made once.
  // CHECK-LABEL: func.func @fixed
  // CHECK:       memref.load
  // CHECK:       affine.for
  // CHECK-NOT:   memref.load
  // CHECK:       return
  stencil.kernel @fixed order "xy" {
  ^bb0(%in: !f, %out: !f, %k: i64):
    %a = stencil.read %in[1, 0] x(%k) y(%k) : !f
    stencil.write %a to %out : !f
  }

  // The row's bounds are tested, then the lane's, then whether to stream.
  // CHECK-LABEL: func.func @bounded
  // CHECK:       affine.parallel
  // CHECK:       scf.if
  // CHECK-NEXT:    scf.if
  // CHECK-NEXT:      scf.if
  // CHECK-NEXT:        memref.store {{.*}}nontemporal
  // VECTOR-LABEL: func.func @bounded
  // VECTOR:       scf.for {{.*}} step %c16
  // VECTOR-NOT:     vector<{{[0-9]+}}xi1>
  // VECTOR:         vector.store
  // VECTOR:       scf.for {{.*}} step %c8
  // VECTOR:         vector.maskedstore
  stencil.kernel @bounded order "xy" {
  ^bb0(%out: !f, %a: f32, %low: i64, %high: i64):
    stencil.write %a to %out x(%low, %high) y(%low, %high) : !f
  }

  // On a hint, what the kernel does not read is streamed in whole cache lines.
  // VECTOR-LABEL: func.func @streamed
  // VECTOR-SAME:  #stencil.param<stream
  // VECTOR:       vector.store {{.*}} {alignment = 64 : i64, nontemporal = true}
  // VECTOR-NOT:   nontemporal
  stencil.kernel @streamed order "xy" {
  ^bb0(%out: !f, %updated: !f):
    %a = stencil.read %updated[0, 0] : !f
    %b = arith.addf %a, %a : f32
    stencil.write %a to %out : !f
    stencil.write %b to %updated : !f
  }

  // VECTOR-LABEL: func.func @scalar
  // VECTOR-NOT:   vector<
  // VECTOR:       return
  stencil.kernel @scalar order "xy" {
  ^bb0(%in: !strided, %out: !strided):
    %a = stencil.read %in[0, 0] : !strided
    stencil.write %a to %out : !strided
  }

  // Enough arithmetic pays for collecting the lanes one by one.
  // VECTOR-LABEL:   func.func @collected
  // VECTOR-COUNT-8: memref.load
  // VECTOR-NEXT:    vector.from_elements
  // VECTOR:         vector.store
  stencil.kernel @collected order "xy" {
  ^bb0(%in: !strided, %out: !f):
    %a = stencil.read %in[0, 0] : !strided
    %b = arith.mulf %a, %a : f32
    %c = arith.addf %b, %a : f32
    %d = math.sqrt %c : f32
    stencil.write %d to %out : !f
  }

  // The lanes past a row's end add nothing.
  // VECTOR-LABEL: func.func @summed
  // VECTOR:       stencil.accumulate sum %{{[0-9]+}} into %arg{{[0-9]+}} : vector<16xf32>
  // VECTOR:       stencil.accumulate sum {{.*}} if %{{.*}} : vector<8xi1>
  stencil.kernel @summed order "xy" {
  ^bb0(%in: !f, %sum: !sum):
    %a = stencil.read %in[0, 0] : !f
    stencil.accumulate sum %a into %sum : f32, !sum
  }
}
}
