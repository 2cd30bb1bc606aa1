// RUN: stencil-opt %s --stencil-check --stencil-schedule --split-input-file | FileCheck %s
// RUN: stencil-opt %s --stencil-check --stencil-schedule=fuse=false --split-input-file \
// RUN:   | FileCheck %s --check-prefix=APART

// An exchange through a value is one kernel, and the old value needs no scratch.
// CHECK-LABEL: func.func @exchange
// CHECK-NOT: stencil.scratch
// CHECK: stencil.launch
// CHECK-NEXT: return
// CHECK: stencil.kernel @exchange_0
// CHECK: %[[A:.*]] = stencil.read %[[FIRST:.*]][0, 0, 0] :
// CHECK: %[[B:.*]] = stencil.read %[[SECOND:.*]][0, 0, 0] :
// CHECK: stencil.write %[[B]] to %[[FIRST]] :
// CHECK: stencil.write %[[A]] to %[[SECOND]] :
// APART-LABEL: func.func @exchange
// APART: stencil.scratch
// APART-COUNT-3: stencil.launch
!f = !stencil.field<?xf64, at = "c">
func.func @exchange(%a: !f, %b: !f) {
  %0 = stencil.load %a : !f
  %1 = stencil.load %b : !f
  stencil.store %1 to %a : !f
  stencil.store %0 to %b : !f
  return
}

// -----
// A shift in place goes through scratch, which the next one uses again.
// CHECK-LABEL: func.func @shift
// CHECK: %[[SCRATCH:.*]] = stencil.scratch
// CHECK-NOT: stencil.scratch
// CHECK-NEXT: stencil.launch {{.*}}(%arg0, %[[SCRATCH]] : {{.*}} uses [#stencil.use<reads = 1, low = [-1, 0, 0], high = [-1, 0, 0]>, #stencil.use<writes = 1>]
// CHECK-NEXT: stencil.launch {{.*}}(%[[SCRATCH]], %arg0 :
// CHECK-NEXT: stencil.launch {{.*}}(%arg0, %[[SCRATCH]] :
// CHECK-NEXT: stencil.launch {{.*}}(%[[SCRATCH]], %arg0 :
!f = !stencil.field<?xf64, halo = 1>
func.func @shift(%a: !f) {
  %0 = stencil.load %a : !f
  %1 = stencil.apply -> f64 {
    %west = stencil.access %0[-1] : f64
    stencil.yield %west : f64
  }
  stencil.store %1 to %a : !f
  %2 = stencil.load %a : !f
  %3 = stencil.apply -> f64 {
    %west = stencil.access %2[-1] : f64
    stencil.yield %west : f64
  }
  stencil.store %3 to %a : !f
  return
}

// -----
// Stores move up past fills that they do not need, which leaves those adjacent.
// The face field may be a point longer, so the write to the other is bounded.
// CHECK-LABEL: func.func @interleaved
// CHECK: stencil.launch
// CHECK-NEXT: stencil.fill_halo %arg0
// CHECK-NEXT: stencil.fill_halo %arg1
// CHECK-NEXT: return
// CHECK: stencil.write %{{.*}} x(
!c = !stencil.field<?xf64, halo = 1, at = "c", boundary = periodic, layout = "g">
!u = !stencil.field<?xf64, halo = 1, at = "f", boundary = periodic, layout = "g">
func.func @interleaved(%c: !c, %u: !u, %x: f64) {
  %0 = stencil.apply -> f64 {
    stencil.yield %x : f64
  }
  stencil.store %0 to %c : !c
  stencil.fill_halo %c : !c
  stencil.store %0 to %u : !u
  stencil.fill_halo %u : !u
  return
}

// -----
// A transcendental that no pass changes is computed before the loop.
// CHECK-LABEL: func.func @invariant
// CHECK: stencil.launch @kernels::@invariant_0
// CHECK-NEXT: scf.for
// CHECK-NEXT: stencil.launch @kernels::@invariant_1
// CHECK: stencil.kernel @invariant_0
// CHECK: math.exp
// CHECK: stencil.kernel @invariant_1
// CHECK-NOT: math.exp
!f = !stencil.field<?xf64, at = "c">
func.func @invariant(%a: !f, %b: !f, %n: i64) {
  %c0 = arith.constant 0 : i64
  %c1 = arith.constant 1 : i64
  scf.for %i = %c0 to %n step %c1 : i64 {
    %0 = stencil.load %a : !f
    %1 = stencil.load %b : !f
    %2 = stencil.apply -> f64 {
      %x = stencil.access %0 : f64
      %y = stencil.access %1 : f64
      %rate = math.exp %y : f64
      %next = arith.mulf %x, %rate : f64
      stencil.yield %next : f64
    }
    stencil.store %2 to %a : !f
  }
  return
}
