// One step of the acoustic wave equation, to sixth order in space:
//
//   old = 2 now - old + vsq (c0 now + c1 R1 + c2 R2 + c3 R3)
//
// where Rr is the sum of the six neighbours at distance r.

!field = !stencil.field<?x?x?xf64, halo = 3, layout = "grid">

func.func @wave(%old: !field {stencil.name = "old"},
                %now: !field {stencil.name = "now"},
                %vsq: !field {stencil.name = "vsq"},
                %c0: f64 {stencil.name = "c0"}, %c1: f64 {stencil.name = "c1"},
                %c2: f64 {stencil.name = "c2"}, %c3: f64 {stencil.name = "c3"}) {
  %two = arith.constant 2.0 : f64
  %u = stencil.load %now : !field
  %before = stencil.load %old : !field
  %speed = stencil.load %vsq : !field

  %next = stencil.apply -> f64 {
    %here = stencil.access %u : f64
    %sum0 = arith.mulf %c0, %here : f64

    %e1 = stencil.access %u[1, 0, 0] : f64
    %w1 = stencil.access %u[-1, 0, 0] : f64
    %n1 = stencil.access %u[0, 1, 0] : f64
    %s1 = stencil.access %u[0, -1, 0] : f64
    %u1 = stencil.access %u[0, 0, 1] : f64
    %d1 = stencil.access %u[0, 0, -1] : f64
    %ew1 = arith.addf %e1, %w1 : f64
    %ewn1 = arith.addf %ew1, %n1 : f64
    %ewns1 = arith.addf %ewn1, %s1 : f64
    %ewnsu1 = arith.addf %ewns1, %u1 : f64
    %ring1 = arith.addf %ewnsu1, %d1 : f64
    %term1 = arith.mulf %c1, %ring1 : f64
    %sum1 = arith.addf %sum0, %term1 : f64

    %e2 = stencil.access %u[2, 0, 0] : f64
    %w2 = stencil.access %u[-2, 0, 0] : f64
    %n2 = stencil.access %u[0, 2, 0] : f64
    %s2 = stencil.access %u[0, -2, 0] : f64
    %u2 = stencil.access %u[0, 0, 2] : f64
    %d2 = stencil.access %u[0, 0, -2] : f64
    %ew2 = arith.addf %e2, %w2 : f64
    %ewn2 = arith.addf %ew2, %n2 : f64
    %ewns2 = arith.addf %ewn2, %s2 : f64
    %ewnsu2 = arith.addf %ewns2, %u2 : f64
    %ring2 = arith.addf %ewnsu2, %d2 : f64
    %term2 = arith.mulf %c2, %ring2 : f64
    %sum2 = arith.addf %sum1, %term2 : f64

    %e3 = stencil.access %u[3, 0, 0] : f64
    %w3 = stencil.access %u[-3, 0, 0] : f64
    %n3 = stencil.access %u[0, 3, 0] : f64
    %s3 = stencil.access %u[0, -3, 0] : f64
    %u3 = stencil.access %u[0, 0, 3] : f64
    %d3 = stencil.access %u[0, 0, -3] : f64
    %ew3 = arith.addf %e3, %w3 : f64
    %ewn3 = arith.addf %ew3, %n3 : f64
    %ewns3 = arith.addf %ewn3, %s3 : f64
    %ewnsu3 = arith.addf %ewns3, %u3 : f64
    %ring3 = arith.addf %ewnsu3, %d3 : f64
    %term3 = arith.mulf %c3, %ring3 : f64
    %sum3 = arith.addf %sum2, %term3 : f64

    %past = stencil.access %before : f64
    %factor = stencil.access %speed : f64
    %twice = arith.mulf %two, %here : f64
    %inertia = arith.subf %twice, %past : f64
    %force = arith.mulf %factor, %sum3 : f64
    %new = arith.addf %inertia, %force : f64
    stencil.yield %new : f64
  }
  stencil.store %next to %old : !field
  return
}
