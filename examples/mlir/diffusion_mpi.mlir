// One step of diffusion along the levels of a doubly periodic tracer whose x
// and y are shared between ranks, and the tracer's exact sum afterwards.
!tracer = !stencil.field<?x?x?xf64, halo = [2, 2, 0],
                         boundary = [periodic, periodic, none]>

func.func @mix(%tracer: !tracer {stencil.name = "u"},
               %kappa: f64 {stencil.name = "kappa"}) -> f64
    attributes {stencil.split = "xy"} {
  %four = arith.constant 4.0 : f64
  stencil.fill_halo %tracer : !tracer
  %u = stencil.load %tracer : !tracer
  %next = stencil.apply -> f64 {
    %here = stencil.access %u : f64
    %east = stencil.access %u[1, 0] : f64
    %west = stencil.access %u[-1, 0] : f64
    %north = stencil.access %u[0, 1] : f64
    %south = stencil.access %u[0, -1] : f64
    %along_x = arith.addf %east, %west : f64
    %along_y = arith.addf %north, %south : f64
    %around = arith.addf %along_x, %along_y : f64
    %centre = arith.mulf %four, %here : f64
    %laplacian = arith.subf %around, %centre : f64
    %change = arith.mulf %kappa, %laplacian : f64
    %sum = arith.addf %here, %change : f64
    stencil.yield %sum : f64
  }
  stencil.store %next to %tracer : !tracer
  %sum = stencil.reduce sum %next : f64
  %total = stencil.number %sum : f64
  return %total : f64
}
