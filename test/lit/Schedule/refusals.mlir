// RUN: stencil-opt %s --stencil-check --stencil-schedule --split-input-file --verify-diagnostics

!f = !stencil.field<?xf64>
func.func @far(%a: !f, %b: !f, %low: i64, %high: i64) {
  %0 = stencil.load %a : !f
  %1 = stencil.apply -> f64 {
    %far = stencil.access %0[-1048576] : f64
    stencil.yield %far : f64
  }
  %2 = stencil.apply -> f64 {
    %farther = stencil.access %1[-1] : f64
    stencil.yield %farther : f64
  }
  // expected-error@+1 {{offsets add up to -1048577, past the limit of 1048576}}
  stencil.store %2 to %b x(%low, %high) : !f
  return
}
