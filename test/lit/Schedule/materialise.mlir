// DEFINE: %{run} = stencil-opt %s --split-input-file --stencil-infer-domains
// RUN: %{run} --stencil-materialise | stencil-opt --split-input-file | FileCheck %s
// RUN: %{run} --stencil-materialise=fuse=false | FileCheck %s --check-prefix=APART

// Two formulas that differ by a shift are one, and a take is a read.
// CHECK-LABEL: func.func @shifted
// CHECK-NOT: stencil.buffer
// CHECK: stencil.task order "x"
// CHECK: %[[AHEAD:.*]] = arith.subf
// CHECK-NEXT: %[[BEHIND:.*]] = stencil.shift %[[AHEAD]][-1, 0, 0]
// CHECK-NEXT: arith.mulf %[[AHEAD]], %[[BEHIND]]
// CHECK-NEXT: stencil.read %arg0[0, 0, 0] x(%arg2)
// APART-LABEL: func.func @shifted
// APART: stencil.buffer
// APART-COUNT-2: stencil.task
// APART-NOT: stencil.shift
// APART: return
!f = !stencil.field<?xf64, halo = 1, at = "c">
func.func @shifted(%a: !f, %b: !f, %i: i64) {
  %0 = stencil.load %a : !f
  %one = stencil.take %0 x(%i) : f64
  %1 = stencil.apply -> f64 {
    %west = stencil.access %0[-1] : f64
    %here = stencil.access %0[0] : f64
    %east = stencil.access %0[1] : f64
    %ahead = arith.subf %east, %here : f64
    %behind = arith.subf %here, %west : f64
    %product = arith.mulf %ahead, %behind : f64
    %level = stencil.access %one : f64
    %sum = arith.addf %product, %level : f64
    stencil.yield %sum : f64
  }
  stencil.store %1 to %b : !f
  return
}

// -----
// Two values outlive the field that they come from. What they share is kept.
// CHECK-LABEL: func.func @outlive
// CHECK: %[[KEPT:.*]] = stencil.buffer
// CHECK-NOT: stencil.buffer
// CHECK: %[[SUM:.*]] = arith.addf
// CHECK-NEXT: stencil.write %[[SUM]] to %[[KEPT]]
// CHECK: stencil.write %{{.*}} to %arg0
// CHECK: stencil.read %[[KEPT]]
// CHECK-NEXT: math.absf
// CHECK: stencil.read %[[KEPT]]
// CHECK-NEXT: arith.negf
!f = !stencil.field<?xf64, at = "c">
func.func @outlive(%a: !f, %b: !f, %c: !f, %d: !f) {
  %0 = stencil.load %a : !f
  %1 = stencil.load %b : !f
  %2:2 = stencil.apply -> f64, f64 {
    %x = stencil.access %0 : f64
    %y = stencil.access %1 : f64
    %sum = arith.addf %x, %y : f64
    %size = math.absf %sum : f64
    %opposite = arith.negf %sum : f64
    stencil.yield %size, %opposite : f64, f64
  }
  stencil.store %1 to %a : !f
  stencil.store %2#0 to %c : !f
  stencil.store %2#1 to %d : !f
  return
}

// -----
// A store that reads its own field at an offset goes through a buffer.
// CHECK-LABEL: func.func @in_place
// CHECK: %[[COPY:.*]] = stencil.buffer
// CHECK: stencil.read %arg0[-1, 0, 0]
// CHECK-NEXT: stencil.write %{{.*}} to %[[COPY]]
// CHECK: stencil.read %[[COPY]][0, 0, 0]
// CHECK-NEXT: stencil.write %{{.*}} to %arg0
!f = !stencil.field<?xf64, halo = 1>
func.func @in_place(%a: !f) {
  %0 = stencil.load %a : !f
  %1 = stencil.apply -> f64 {
    %west = stencil.access %0[-1] : f64
    stencil.yield %west : f64
  }
  stencil.store %1 to %a : !f
  return
}

// -----
// A column's sum is a sweep, which runs even where there is no level.
// CHECK-LABEL: func.func @column_sum
// CHECK: %[[LEVELS:.*]] = stencil.extent %arg0 z
// CHECK: arith.maxsi
// CHECK: stencil.task order "xz" sequential z
// CHECK: %[[SUM:.*]] = stencil.sweep %c0_i64 to %[[LEVELS]] carry
// CHECK: stencil.write %[[SUM]]
!f = !stencil.field<?x?xf64, axes = "xz", at = "cc">
!s = !stencil.field<?xf64, at = "c">
func.func @column_sum(%a: !f, %out: !s) {
  %0 = stencil.load %a : !f
  %1 = stencil.reduce sum %0 along z : f64
  stencil.store %1 to %out : !s
  return
}
