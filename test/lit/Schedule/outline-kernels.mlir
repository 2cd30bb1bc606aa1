// RUN: stencil-opt %s --stencil-outline-kernels | stencil-opt \
// RUN:   | FileCheck %s --implicit-check-not=stencil.excess --implicit-check-not=stencil.after

// Centres plus their excess are the faces' own extent. The launch has a range on
// every axis, and the kernel takes what the task used.
// CHECK-LABEL: func.func @outline
// CHECK-SAME: stencil.plan
// CHECK: %[[FACES:.*]] = stencil.extent %arg1 x
// CHECK: stencil.clear %[[SUM:.*]] :
// CHECK-NEXT: stencil.launch @kernels::@outline_0[%c0_i64, %[[FACES]], %c0_i64, %c1_i64, %c0_i64, %c1_i64]
// CHECK-SAME: (%arg0, %arg2, %arg1, %[[SUM]] :
// CHECK-SAME: <reads = 1, low = [-1, 0, 0], high = [-1, 0, 0]>, #stencil.use<>, #stencil.use<writes = 1>, #stencil.use<reads = 1, writes = 1, anywhere = "xyz">
// CHECK: stencil.kernel @outline_0 order "x"
// CHECK-NEXT: ^bb0(%[[A:.*]]: !field, %[[X:.*]]: f64, %{{.*}}: !field, %{{.*}}: !field1):
// CHECK-NEXT: %[[WEST:.*]] = stencil.read %[[A]][-1, 0, 0]
// CHECK-NEXT: arith.mulf %[[WEST]], %[[X]]
// The sequential axis comes last in a kernel's order.
// CHECK: stencil.kernel @outline_1 order "xz" sequential z
!f = !stencil.field<?xf64, halo = 1>
!sum = !stencil.field<80xi64>
func.func @outline(%a: !f, %b: !f, %x: f64) attributes {stencil.after = "guard-reads"} {
  %c0 = arith.constant 0 : i64
  %c80 = arith.constant 80 : i64
  %centres = stencil.extent %a x : !f
  %given = stencil.extent %b x : !f
  %difference = arith.subi %given, %centres : i64
  %excess = stencil.excess %difference
  %faces = arith.addi %centres, %excess : i64
  %sum = stencil.scratch[%c0, %c80] : !sum
  stencil.task order "x" over [%c0, %faces] {
    %west = stencil.read %a[-1, 0, 0] : !f
    %scaled = arith.mulf %west, %x : f64
    stencil.write %scaled to %b : !f
    stencil.accumulate sum %scaled into %sum : f64, !sum
  }
  stencil.task order "zx" sequential z over [%c0, %faces, %c0, %c80] {
    stencil.write %x to %b : !f
  }
  return
}
