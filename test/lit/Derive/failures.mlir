// RUN: stencil-opt %s --split-input-file --verify-diagnostics --stencil-add-derivatives \
// RUN:   --stencil-forward --stencil-check --stencil-infer-domains --stencil-reverse \
// RUN:   | FileCheck %s

!f = !stencil.field<?xf64>

// The function only leaves its loop. The adjoint tests in its first sweep, and
// its reverse sweep need not know where a pass left.
// CHECK-LABEL: func @squares(
// CHECK:         stencil.break_if %{{[a-z0-9]+$}}
// CHECK-LABEL: func @squares_adjoint(
// CHECK:         stencil.break_if %{{.*}} fails ["it is ", " in pass ", ""](%{{.*}} : f64, i64) {stencil.fatal}
// CHECK-NOT:     stencil.break_if
// CHECK-LABEL: func @squares_tangent(
// CHECK:         stencil.break_if %{{.*}} fails ["it is ", " in pass ", ""](%{{.*}} : f64, i64) {stencil.fatal}
func.func @squares(%a: !f {stencil.name = "a"}, %count: i64)
    attributes {stencil.adjoint, stencil.tangent} {
  %c0 = arith.constant 0 : i64
  %c1 = arith.constant 1 : i64
  %limit = arith.constant 1.0e3 : f64
  scf.for %pass = %c0 to %count step %c1 : i64 {
    %old = stencil.load %a : !f
    %most = stencil.reduce max %old : f64
    %size = stencil.number %most : f64
    %wild = arith.cmpf ogt, %size, %limit : f64
    stencil.break_if %wild fails ["it is ", " in pass ", ""](%size, %pass : f64, i64)
    %new = stencil.apply -> f64 {
      %here = stencil.access %old[0] : f64
      %square = arith.mulf %here, %here : f64
      stencil.yield %square : f64
    }
    stencil.store %new to %a : !f
  }
  return
}

// -----

func.func @short_text(%count: i64, %stop: i1) {
  %c0 = arith.constant 0 : i64
  %c1 = arith.constant 1 : i64
  scf.for %pass = %c0 to %count step %c1 : i64 {
    // expected-error @+1 {{needs one more piece of text than values}}
    stencil.break_if %stop fails ["in pass "](%pass : i64)
  }
  return
}

// -----

func.func @many_numbers(%a: !stencil.field<?xf64>, %count: i64, %stop: i1) {
  %c0 = arith.constant 0 : i64
  %c1 = arith.constant 1 : i64
  scf.for %pass = %c0 to %count step %c1 : i64 {
    // expected-error @+1 {{needs one i64 or f64, not '!stencil.field<?xf64>'}}
    stencil.break_if %stop fails ["it is ", ""](%a : !stencil.field<?xf64>)
  }
  return
}
