// RUN: stencil-opt %s --stencil-guard-reads | stencil-opt \
// RUN:   | FileCheck %s --implicit-check-not=stencil.inside

// CHECK-LABEL: func.func @sides
!f = !stencil.field<?xf64>
func.func @sides(%a: !f, %b: !f, %out: !f, %m: i64) attributes {stencil.after = "place-stages"} {
  %c0 = arith.constant 0 : i64
  %n = stencil.extent %a x : !f
  stencil.inside %a over [%c0, %n] : !f
  stencil.inside %b over [%c0, %m] when %m : !f
  stencil.task order "x" over [%c0, %n] {
    // A stage reads as far as it reaches.
    // CHECK: stencil.read %arg0[0, 0, 0] guard(x_high) :
    %stage = stencil.stage in rows from [0, 0, 0] to [1, 0, 0] -> f64 {
      %0 = stencil.read %a[0, 0, 0] : !f
      stencil.yield %0 : f64
    }
    // CHECK: stencil.read %arg0[0, 0, 0] :
    %here = stencil.read %a[0, 0, 0] : !f
    // CHECK: stencil.read %arg0[-1, 0, 0] guard(x_low) :
    %west = stencil.read %a[-1, 0, 0] : !f
    // Nothing says that the condition of the promise holds here.
    // CHECK: stencil.read %arg1[0, 0, 0] guard("x_low, x_high") :
    %other = stencil.read %b[0, 0, 0] : !f
    stencil.write %here to %out : !f
  }
  // This task runs only if it does.
  stencil.task order "x" over [%c0, %m] {
    // CHECK: stencil.read %arg1[0, 0, 0] :
    %other = stencil.read %b[0, 0, 0] : !f
    stencil.write %other to %out : !f
  }
  return
}
