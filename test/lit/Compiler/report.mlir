// RUN: stencil-opt %s --emit=report --target=x86-64 | FileCheck %s --match-full-lines

// CHECK:      target: x86-64
// CHECK-NEXT: entry: advance
// CHECK-NEXT:   kernels: 2
// CHECK-NEXT:   launches: 2
// CHECK-NEXT:   launches per loop pass: 2
// CHECK-NEXT:   bytes moved per point: 12
// CHECK-NEXT:   scratch buffers: 0
// CHECK-NEXT:   scratch bytes per point: 0
// CHECK-NEXT:   plan:
// CHECK-NEXT:     repeat steps times
// CHECK-NEXT:       launch {{.*}}, which fills the halos of now
// CHECK-NEXT:       launch {{.*}}, which moves 12 bytes per point
// CHECK-NEXT:         over x [0, {{.*}}.nx), y [0, 16)
// CHECK-NEXT:         reads {{.*}}now{{.*}}
// CHECK-NEXT:         writes old
// CHECK-NEXT:       swap now and old
!field = !stencil.field<?x16xf32, halo = 1, boundary = periodic>
func.func @advance(%now: !field {stencil.name = "now"},
                   %old: !field {stencil.name = "old"},
                   %profile: !stencil.field<16xf32, axes = "y">,
                   %steps: i64 {stencil.name = "steps"}) {
  %c0 = arith.constant 0 : i64
  %c1 = arith.constant 1 : i64
  scf.for %n = %c0 to %steps step %c1 : i64 {
    stencil.fill_halo %now : !field
    %a = stencil.load %now : !field
    %b = stencil.load %old : !field
    %c = stencil.load %profile : !stencil.field<16xf32, axes = "y">
    %next = stencil.apply -> f32 {
      %east = stencil.access %a[1] : f32
      %before = stencil.access %b : f32
      %weight = stencil.access %c : f32
      %sum = arith.addf %east, %before : f32
      %weighted = arith.mulf %sum, %weight : f32
      stencil.yield %weighted : f32
    }
    stencil.store %next to %old : !field
    stencil.swap %now, %old : !field
  }
  return
}

// A shift in place goes through scratch.
// CHECK:      entry: shift
// CHECK:        launches per loop pass: 0
// CHECK-NEXT:   bytes moved per point: 16
// CHECK-NEXT:   scratch buffers: 1
// CHECK-NEXT:   scratch bytes per point: 4
// CHECK-NEXT:   plan:
// CHECK-NEXT:     scratch0 holds 4-byte elements over x [0, a.nx), y [0, 16)
func.func @shift(%field: !field {stencil.name = "a"}) {
  %a = stencil.load %field : !field
  %next = stencil.apply -> f32 {
    %corner = stencil.access %a[-1, 1] : f32
    stencil.yield %corner : f32
  }
  stencil.store %next to %field : !field
  return
}
