// The source of each versionN.hcm, which the compiler of that format built with
//   stencil-opt drift.mlir --target=x86-64 --emit=module -o versionN.hcm
// Every later runtime must still run those files, so none is built again.

!line = !stencil.field<?xf64, halo = 1, boundary = [periodic], layout = "both">

func.func @drift(%a: !line {stencil.name = "a"}, %b: !line {stencil.name = "b"},
                 %gain: f64 {stencil.name = "gain"},
                 %steps: i64 {stencil.name = "steps"}) -> f64 {
  %c0 = arith.constant 0 : i64
  %c1 = arith.constant 1 : i64
  scf.for %step = %c0 to %steps step %c1 : i64 {
    stencil.fill_halo %a : !line
    %now = stencil.load %a : !line
    %next = stencil.apply -> f64 {
      %left = stencil.access %now[-1] : f64
      %scaled = arith.mulf %gain, %left : f64
      stencil.yield %scaled : f64
    }
    stencil.store %next to %b : !line
    stencil.swap %a, %b : !line
  }
  %last = stencil.load %a : !line
  %sum = stencil.reduce sum %last : f64
  %total = stencil.number %sum : f64
  return %total : f64
}
