// The source of version6.hcm, which the compiler of that format built with
//   stencil-opt ramp.mlir --target=x86-64 --emit=module -o version6.hcm
// The adjoint's loop keeps values. Each step squares half of a positive `a`.
// A run that passes 1e6 has no derivative.

!line = !stencil.field<?xf64>

func.func @ramp(%a: !line {stencil.name = "a"},
                %steps: i64 {stencil.name = "steps"})
    attributes {stencil.adjoint} {
  %c0 = arith.constant 0 : i64
  %c1 = arith.constant 1 : i64
  %limit = arith.constant 1.0e6 : f64
  scf.for %step = %c0 to %steps step %c1 : i64 {
    %now = stencil.load %a : !line
    %most = stencil.reduce max %now : f64
    %size = stencil.number %most : f64
    %wild = arith.cmpf ogt, %size, %limit : f64
    stencil.break_if %wild fails ["step ", " starts at ", ""](%step, %size : i64, f64)
    %next = stencil.apply -> f64 {
      %here = stencil.access %now[0] : f64
      %one = arith.constant 1.0 : f64
      %flat = math.tanh %here : f64
      %level = math.tanh %flat : f64
      %ceiling = math.ceil %level : f64
      %two = arith.addf %one, %ceiling : f64
      %fixed = stencil.stop_gradient %two : f64
      %quotient = arith.divf %here, %fixed : f64
      %square = arith.mulf %quotient, %quotient : f64
      stencil.yield %square : f64
    }
    stencil.store %next to %a : !line
  }
  return
}
