// The program that docs/architecture.md follows. Each pass reads what the one
// before it printed, and together they give what the pipeline gives.

// RUN: stencil-opt %s --stencil-check | stencil-opt --stencil-infer-domains \
// RUN:   | stencil-opt --stencil-materialise | stencil-opt --stencil-fuse \
// RUN:   | stencil-opt --stencil-assign-storage | stencil-opt --stencil-place-stages \
// RUN:   | stencil-opt --stencil-update-in-place | stencil-opt --stencil-guard-reads \
// RUN:   | stencil-opt --stencil-outline-kernels -o %t
// RUN: stencil-opt %s --stencil-schedule | diff %t -
// RUN: FileCheck %s < %t

// The pipeline takes a function up from where it is.
// RUN: stencil-opt %s --stencil-infer-domains --stencil-materialise \
// RUN:   | stencil-opt --stencil-check --stencil-drop-fills --stencil-schedule | diff %t -

// CHECK: stencil.clear
// CHECK-NEXT: stencil.launch @kernels::@step_0
// CHECK-NEXT: stencil.launch @kernels::@step_1
// CHECK: stencil.stage
// CHECK: math.tanh
// CHECK-NOT: math.tanh

!f = !stencil.field<?xf64, halo = 1, at = "c">
func.func @step(%c: !f, %next: !f) -> f64 {
  %now = stencil.load %c : !f
  %flux = stencil.apply -> f64 {
    %slope = stencil.delta %now along x : f64
    %limited = math.tanh %slope : f64
    stencil.yield %limited : f64
  }
  %change = stencil.apply -> f64 {
    %net = stencil.delta %flux along x : f64
    stencil.yield %net : f64
  }
  stencil.store %change to %next : !f
  %largest = stencil.reduce max %change : f64
  %result = stencil.number %largest : f64
  return %result : f64
}
