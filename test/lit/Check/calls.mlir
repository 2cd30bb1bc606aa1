// RUN: stencil-opt %s --stencil-inline-calls --split-input-file --verify-diagnostics | FileCheck %s

// Helpers go, whether they take numbers, values on the grid or fields.
!row = !stencil.field<?xf64, halo = 1>
// CHECK-NOT: func.func private
func.func private @square(%a: f64) -> f64 {
  %0 = arith.mulf %a, %a : f64
  return %0 : f64
}
func.func private @unused(%c: !stencil.temp<f64>) { return }
func.func private @west(%c: !stencil.temp<f64>) -> f64 {
  %0 = stencil.access %c[-1] : f64
  %1 = func.call @square(%0) : (f64) -> f64
  return %1 : f64
}
func.func private @same(%a: f64) -> f64 { return %a : f64 }

// CHECK-LABEL: func.func @twice(
// CHECK-SAME: %[[A:.*]]: !field, %[[B:.*]]: !field, %[[K:.*]]: f64
// CHECK: stencil.load %[[A]]
// CHECK: %[[WEST:.*]] = stencil.access {{.*}}[-1]
// CHECK-NEXT: arith.mulf %[[WEST]], %[[WEST]]
// CHECK: stencil.store {{.*}} to %[[B]]
// CHECK: stencil.load %[[B]]
// CHECK: stencil.store {{.*}} to %[[A]]
// CHECK-NEXT: return %[[K]]
func.func @twice(%a: !row, %b: !row, %k: f64) -> f64 {
  call @step(%b, %a) : (!row, !row) -> ()
  call @step(%a, %b) : (!row, !row) -> ()
  %0 = call @same(%k) : (f64) -> f64
  return %0 : f64
}

// A public function stays an entry.
// CHECK-LABEL: func.func @step(
// CHECK-NOT: call
func.func @step(%out: !row, %in: !row) {
  %c = stencil.load %in : !row
  %next = stencil.apply -> f64 {
    %0 = func.call @west(%c) : (!stencil.temp<f64>) -> f64
    stencil.yield %0 : f64
  }
  stencil.store %next to %out : !row
  return
}

// So does a private one that nothing calls.
// CHECK-LABEL: func.func private @alone(
func.func private @alone() { return }

// -----
func.func @f() {
  call @g() : () -> ()
  return
}
func.func @g() {
  // expected-error@+1 {{'f' calls 'g' calls 'f', and a program may not be recursive}}
  call @f() : () -> ()
  return
}

// -----
func.func private @elsewhere()
func.func @f() {
  // expected-error@+1 {{'elsewhere' cannot be called: it needs a body of one block, in this file}}
  call @elsewhere() : () -> ()
  return
}

// -----
func.func @g() attributes {stencil.reverse} { return }
func.func @f() {
  // expected-error@+1 {{'g' cannot be called: it is a derivative}}
  call @g() : () -> ()
  return
}

// -----
!row = !stencil.field<?xf64>
func.func @g(%a: !row, %b: !row {stencil.name = "b", stencil.same_as = 0}) { return }
func.func @f(%a: !row, %b: !row) {
  call @g(%a, %a) : (!row, !row) -> ()
  // expected-error@+1 {{its argument 'b' has stencil.same_as, but gets another field here}}
  call @g(%a, %b) : (!row, !row) -> ()
  return
}

// -----
// expected-error@+1 {{the program has only private functions that serve others}}
func.func private @helper(%c: !stencil.temp<f64>) { return }
