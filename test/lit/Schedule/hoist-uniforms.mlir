// Arithmetic on numbers alone leaves a kernel for its plan.
// RUN: stencil-opt %s --stencil-check --stencil-schedule=target=gpu --stencil-hoist-uniforms | FileCheck %s
// RUN: stencil-opt %s --target=sm_90 --emit=module -o %t

!f = !stencil.field<?xf32>

// CHECK-LABEL: func.func @quotient
// CHECK:       %[[WIDE:.*]] = arith.divf %{{.*}}, %arg2 : f64
// CHECK:       %[[NARROW:.*]] = arith.truncf %[[WIDE]]
// CHECK:       stencil.launch {{.*}}%[[NARROW]] :
func.func @quotient(%out: !f, %in: !f, %dx: f64) {
  %now = stencil.load %in : !f
  %next = stencil.apply -> f32 {
    %one = arith.constant 1.0 : f64
    %wide = arith.divf %one, %dx : f64
    %narrow = arith.truncf %wide : f64 to f32
    %growth = math.exp %narrow : f32
    %a = stencil.access %now[0] : f32
    %b = arith.divf %a, %narrow : f32
    %c = arith.mulf %b, %growth : f32
    stencil.yield %c : f32
  }
  stencil.store %next to %out : !f
  return
}

// CHECK-LABEL: func.func @fast
// CHECK:       %[[RECIPROCAL:.*]] = arith.divf %{{.*}}, %arg2 {{.*}} : f32
// CHECK:       stencil.launch {{.*}}%[[RECIPROCAL]] :
func.func @fast(%out: !f, %in: !f, %dx: f32) attributes {stencil.math = "fast"} {
  %now = stencil.load %in : !f
  %next = stencil.apply -> f32 {
    %a = stencil.access %now[0] : f32
    %b = arith.divf %a, %dx : f32
    stencil.yield %b : f32
  }
  stencil.store %next to %out : !f
  return
}

// A math function stays, and so does a strict division of a field.
// CHECK-LABEL: stencil.kernel @quotient_0
// CHECK-NOT:   arith.truncf
// CHECK-DAG:   math.exp
// CHECK-DAG:   arith.divf {{.*}} : f32
// CHECK-LABEL: stencil.kernel @fast_0
// CHECK-NOT:   arith.divf
// CHECK:       arith.mulf
// CHECK-NOT:   arith.divf
