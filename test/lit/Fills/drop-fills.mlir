// RUN: stencil-opt %s --stencil-drop-fills | FileCheck %s --implicit-check-not=fill_halo

!ring = !stencil.field<?xf64, halo = 1, boundary = periodic>
!walled = !stencil.field<?x?xf64, halo = 1, boundary = [none, [value, none]]>
!folded = !stencil.field<?x?xf64, halo = 1, boundary = [periodic, [none, fold_u]]>

// CHECK-LABEL: @repeated
// CHECK: fill_halo %arg0
// CHECK: store {{.*}} to %arg1
// CHECK: store {{.*}} to %arg0
// CHECK: fill_halo %arg0
func.func @repeated(%a: !ring, %b: !ring) {
  stencil.fill_halo %a : !ring
  %value = stencil.load %a : !ring
  stencil.store %value to %b : !ring
  stencil.fill_halo %a : !ring
  stencil.store %value to %a : !ring
  stencil.fill_halo %a : !ring
  return
}

// CHECK-LABEL: @other_data
// CHECK: fill_halo %arg0 (%cst
// CHECK: fill_halo %arg0 (%arg1
func.func @other_data(%a: !walled, %v: f64) {
  %one = arith.constant 1.0 : f64
  %also_one = arith.constant 1.0 : f64
  stencil.fill_halo %a (%one : f64) : !walled
  stencil.fill_halo %a (%also_one : f64) : !walled
  stencil.fill_halo %a (%v : f64) : !walled
  return
}

// CHECK-LABEL: @changed_data
// CHECK: fill_halo %arg0
// CHECK: store
// CHECK: fill_halo %arg0
// CHECK: fill_halo %arg1
// CHECK: fill_halo %arg0
// CHECK: swap
// CHECK: fill_halo %arg0
func.func @changed_data(%a: !walled, %v: !ring, %w: !ring) {
  %value = stencil.load %w : !ring
  stencil.fill_halo %a (%v : !ring) : !walled
  stencil.store %value to %v : !ring
  stencil.fill_halo %a (%v : !ring) : !walled
  stencil.fill_halo %v : !ring
  stencil.fill_halo %a (%v : !ring) : !walled
  stencil.swap %v, %w : !ring
  stencil.fill_halo %a (%v : !ring) : !walled
  return
}

// CHECK-LABEL: @swapped
// CHECK: fill_halo %arg0
// CHECK: swap
// CHECK: fill_halo %arg0
func.func @swapped(%a: !ring, %b: !ring) {
  stencil.fill_halo %a : !ring
  stencil.swap %a, %b : !ring
  stencil.fill_halo %b : !ring
  stencil.fill_halo %a : !ring
  return
}

// CHECK-LABEL: @fold
// CHECK-COUNT-2: fill_halo
func.func @fold(%a: !folded, %sign: f64) {
  stencil.fill_halo %a (%sign : f64) : !folded
  stencil.fill_halo %a (%sign : f64) : !folded
  return
}

// CHECK-LABEL: @filled_on_both_paths
// CHECK: fill_halo
// CHECK: scf.for
// CHECK: store
// CHECK: fill_halo
func.func @filled_on_both_paths(%a: !ring, %n: i64) {
  %c0 = arith.constant 0 : i64
  %c1 = arith.constant 1 : i64
  stencil.fill_halo %a : !ring
  scf.for %i = %c0 to %n step %c1 : i64 {
    stencil.fill_halo %a : !ring
    %value = stencil.load %a : !ring
    stencil.store %value to %a : !ring
    stencil.fill_halo %a : !ring
  }
  stencil.fill_halo %a : !ring
  return
}

// The store to %b reaches %a only in the second pass.
// CHECK-LABEL: @outdated_by_a_later_pass
// CHECK-COUNT-2: fill_halo
// CHECK: scf.for
// CHECK: store
// CHECK: swap
// CHECK: fill_halo %arg1
func.func @outdated_by_a_later_pass(%a: !ring, %b: !ring, %n: i64) {
  %c0 = arith.constant 0 : i64
  %c1 = arith.constant 1 : i64
  stencil.fill_halo %a : !ring
  stencil.fill_halo %b : !ring
  scf.for %i = %c0 to %n step %c1 : i64 {
    %value = stencil.load %a : !ring
    stencil.store %value to %b : !ring
    stencil.swap %a, %b : !ring
    stencil.fill_halo %b : !ring
  }
  return
}

// CHECK-LABEL: @no_pass
// CHECK: scf.for
// CHECK: fill_halo
// CHECK: }
// CHECK: fill_halo
func.func @no_pass(%a: !ring, %n: i64) {
  %c0 = arith.constant 0 : i64
  %c1 = arith.constant 1 : i64
  scf.for %i = %c0 to %n step %c1 : i64 {
    stencil.fill_halo %a : !ring
  }
  stencil.fill_halo %a : !ring
  return
}
