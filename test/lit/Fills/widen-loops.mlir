// RUN: stencil-opt %s --split-input-file --stencil-check --stencil-schedule --stencil-widen-loops | FileCheck %s
// RUN: stencil-opt %s --split-input-file --stencil-check --stencil-schedule --stencil-widen-loops --stencil-widen-loops \
// RUN:   | stencil-opt --split-input-file --stencil-distribute | FileCheck %s --check-prefix=RANK

!ring = !stencil.field<?xf64, halo = 1, boundary = periodic>

// A pass reads to the east and then to the west, so each side grows by one layer.
// Each field has a second window for what lies across the periodic side. The
// coefficient is gathered once, and so is the total, which feeds nothing else.
// CHECK-LABEL: func.func @wave
// CHECK: stencil.depth {{.*}} exchanges 2 layers [{{[0-9]}}, 0] growth [2, 0]
// CHECK-COUNT-8: stencil.scratch
// CHECK: scf.for
// CHECK: stencil.launch @kernels::@wave_0[
// CHECK: stencil.launch @kernels::@wave_1[
// CHECK: scf.for
// CHECK-COUNT-4: stencil.launch @kernels::@copy_share
// CHECK: stencil.exchange_start {{.*}} copied({{.*}}) windows(%arg0, %arg0, %arg1, %arg1, %arg{{[23]}}, %arg{{[23]}}, %arg{{[23]}}, %arg{{[23]}} :
// CHECK: scf.for
// CHECK: scf.for
// CHECK: stencil.exchange_start {{.*}} copied({{.*}}) windows(%arg0, %arg0, %arg1, %arg1 :
// CHECK: scf.for
// CHECK: stencil.exchange_start {{.*}} filled({{.*}}) windows(%arg0, %arg0 :
// CHECK-COUNT-2: stencil.launch @kernels::@wave_0_wide[
// CHECK: stencil.exchange_start {{.*}} filled({{.*}}) windows(%arg1, %arg1 :
// CHECK-COUNT-2: stencil.launch @kernels::@wave_1_wide[
// CHECK-COUNT-3: stencil.launch @kernels::@copy_share
// CHECK-NEXT: } {stencil.wide}

// The loop as it was written sends one side of u. The caller may read all of the
// halo of h, since nothing is stored to it after its last fill.
// RANK-LABEL: func.func @wave
// RANK: stencil.depth
// RANK-NOT: stencil.depth
// RANK: stencil.exchange_start {{.*}} filled(%arg0 : {{.*}}) {margins = array<i64: 0, 1, 0, 0>
// RANK: stencil.exchange_start {{.*}} filled(%arg1 : {{.*}}) {margins = array<i64: 1, 1, 0, 0>
// RANK-NOT: margins
// RANK: return
func.func @wave(%u: !ring, %h: !ring, %g: !ring, %total: !ring, %n: i64)
    attributes {stencil.split = "x"} {
  %c0 = arith.constant 0 : i64
  %c1 = arith.constant 1 : i64
  scf.for %i = %c0 to %n step %c1 : i64 {
    stencil.fill_halo %u : !ring
    %flow = stencil.load %u : !ring
    %height = stencil.apply -> f64 {
      %east = stencil.access %flow[1] : f64
      stencil.yield %east : f64
    }
    stencil.store %height to %h : !ring
    stencil.fill_halo %h : !ring
    %level = stencil.load %h : !ring
    %gain = stencil.load %g : !ring
    %before = stencil.load %total : !ring
    %next = stencil.apply -> f64 {
      %west = stencil.access %level[-1] : f64
      %factor = stencil.access %gain[0] : f64
      %product = arith.mulf %west, %factor : f64
      stencil.yield %product : f64
    }
    %sum = stencil.apply -> f64 {
      %old = stencil.access %before[0] : f64
      %new = stencil.access %next[0] : f64
      %both = arith.addf %old, %new : f64
      stencil.yield %both : f64
    }
    stencil.store %next to %u : !ring
    stencil.store %sum to %total : !ring
  }
  return
}

// -----

!cap = !stencil.field<?x?xf64, halo = 1, at = "cc", boundary = [periodic, [none, fold_f]]>

// Growth follows a swap. Across the fold, north is south.
// CHECK-LABEL: func.func @fold
// CHECK: stencil.depth {{.*}} growth [0, 2]
// CHECK: stencil.exchange_start {{.*}} filled({{.*}} {mirrored = array<i1: false, true>
// CHECK-COUNT-2: stencil.swap
// CHECK: } {stencil.wide}
func.func @fold(%a: !cap, %b: !cap, %sign: f64, %n: i64) attributes {stencil.split = "y"} {
  %c0 = arith.constant 0 : i64
  %c1 = arith.constant 1 : i64
  scf.for %i = %c0 to %n step %c1 : i64 {
    stencil.fill_halo %a (%sign : f64) : !cap
    %now = stencil.load %a : !cap
    %next = stencil.apply -> f64 {
      %north = stencil.access %now[0, 1] : f64
      stencil.yield %north : f64
    }
    stencil.store %next to %b : !cap
    stencil.swap %a, %b : !cap
  }
  return
}

// -----

!ring = !stencil.field<?xf64, halo = 1, boundary = periodic>
!walled = !stencil.field<?xf64, halo = 1, boundary = value>

// CHECK-LABEL: func.func @left_alone
// CHECK-NOT: stencil.depth
// CHECK: return
func.func @left_alone(%a: !ring, %b: !walled, %v: f64, %n: i64) attributes {stencil.split = "x"} {
  %c0 = arith.constant 0 : i64
  %c1 = arith.constant 1 : i64
  // Every pass needs a sum over all ranks.
  scf.for %i = %c0 to %n step %c1 : i64 {
    stencil.fill_halo %a : !ring
    %now = stencil.load %a : !ring
    %sum = stencil.reduce sum %now : f64
    stencil.store %sum to %a : !ring
  }
  // The periodic side of one field is the wall of another.
  scf.for %i = %c0 to %n step %c1 : i64 {
    stencil.fill_halo %a : !ring
    stencil.fill_halo %b (%v, %v : f64, f64) : !walled
    %level = stencil.apply -> f64 {
      stencil.yield %v : f64
    }
    stencil.store %level to %a : !ring
    stencil.store %level to %b : !walled
  }
  return
}
