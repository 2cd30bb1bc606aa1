// Before AVX-512, masks stay as wide as the data and constants are whole vectors.
// RUN: stencil-opt %s --emit=llvm --target=x86-64-v3 | FileCheck %s
// RUN: stencil-opt %s --emit=llvm --target=x86-64-v4 | FileCheck %s --check-prefix=WIDE

!plane = !stencil.field<?x?xf64>

// CHECK:      @[[HALF:[0-9]+]] = private constant <8 x double> splat (double 5.000000e-01)
// CHECK:      define internal void @upper_0.body
// CHECK:      %[[HALVES:[0-9]+]] = load <8 x double>, ptr @[[HALF]], align 64, !invariant.load
// The test of the row is made before the loop, which only keeps or clears.
// CHECK:      %[[MASK:[0-9]+]] = sext <8 x i1> %{{[0-9]+}} to <8 x i64>
// CHECK:      phi i64
// CHECK:      fmul <8 x double> %{{[0-9]+}}, %[[HALVES]]
// CHECK-NOT:  select <8 x i1>
// CHECK:      and <8 x i64> %{{[0-9]+}}, %[[MASK]]
// CHECK:      store <8 x double>

// With AVX-512, the load stays out of the masked multiplication.
// WIDE:       %[[LOADED:[0-9]+]] = call <8 x double> @llvm.arithmetic.fence
// WIDE:       fmul <8 x double> %[[LOADED]], splat (double 5.000000e-01)
// WIDE-NEXT:  select <8 x i1>

// With any vectors, a spilled register lies within one cache line.
// CHECK:      "stackrealign"
// CHECK:      !"override-stack-alignment", i32 64
// WIDE:       "stackrealign"
// WIDE:       !"override-stack-alignment", i32 64
func.func @upper(%out: !plane, %in: !plane) {
  %a = stencil.load %in : !plane
  %kept = stencil.apply -> f64 {
    %here = stencil.access %a[0, 0] : f64
    %half = arith.constant 0.5 : f64
    %zero = arith.constant 0.0 : f64
    %three = arith.constant 3 : i64
    %row = stencil.index y
    %isUpper = arith.cmpi sgt, %row, %three : i64
    %scaled = arith.mulf %here, %half : f64
    %chosen = arith.select %isUpper, %scaled, %zero : f64
    stencil.yield %chosen : f64
  }
  stencil.store %kept to %out : !plane
  return
}
