// The source of version5.hcm, which the compiler of that format built with
//   stencil-opt spread.mlir --target=x86-64 --emit=module -o version5.hcm
// Every later runtime must still run that file, so it is never built again.

!ring = !stencil.field<?xf64, halo = 1, boundary = [periodic]>

func.func @spread(%a: !ring, %b: !ring, %steps: i64) attributes {stencil.split = "x"} {
  %c0 = arith.constant 0 : i64
  %c1 = arith.constant 1 : i64
  scf.for %step = %c0 to %steps step %c1 : i64 {
    stencil.fill_halo %a : !ring
    %now = stencil.load %a : !ring
    %next = stencil.apply -> f64 {
      %left = stencil.access %now[-1] : f64
      %right = stencil.access %now[1] : f64
      %sum = arith.addf %left, %right : f64
      stencil.yield %sum : f64
    }
    stencil.store %next to %b : !ring
    stencil.swap %a, %b : !ring
  }
  return
}
