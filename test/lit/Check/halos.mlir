// RUN: stencil-opt %s --stencil-check --split-input-file --verify-diagnostics | FileCheck %s

!f = !stencil.field<?xf64, halo = 1, at = "c">
func.func @past(%a: !f {stencil.name = "a"}, %b: !f) {
  %0 = stencil.load %a : !f
  %1 = stencil.apply -> f64 {
    %east = stencil.access %0[2] : f64
    stencil.yield %east : f64
  }
  // expected-error@+1 {{'a' is read at index end + 1 (offset 2) along x, past its high halo of width 1}}
  stencil.store %1 to %b : !f
  return
}

// -----
!f = !stencil.field<?xf64, halo = 1>
func.func @region(%a: !f {stencil.name = "a"}) {
  %low = arith.constant -2 : i64
  %high = arith.constant 0 : i64
  %0 = stencil.load %a : !f
  // expected-error@+1 {{the region is out of bounds: it writes 'a' at index -2 along x, past its low halo of width 1}}
  stencil.store %0 to %a x(%low, %high) : !f
  return
}

// -----
!f = !stencil.field<?xf64, at = "c">
func.func @last(%a: !f, %zero: f64) {
  %0 = stencil.load %a : !f
  %1 = stencil.scan x (%carry = %zero : f64) {
    %here = stencil.access %0 : f64
    stencil.yield %here : f64
  }
  %2 = stencil.apply -> f64 {
    %next = stencil.access %1[1] : f64
    stencil.yield %next : f64
  }
  // expected-error@+1 {{a scan along x is read at index end, past its last level, end - 1}}
  stencil.store %2 to %a : !f
  return
}

// -----
// The store in one pass outdates what the next pass reads, under its new name.
!f = !stencil.field<?xf64, halo = 1, boundary = periodic>
func.func @swapped(%now: !f {stencil.name = "now"}, %next: !f) {
  %n = arith.constant 2 : i64
  %c0 = arith.constant 0 : i64
  %c1 = arith.constant 1 : i64
  scf.for %i = %c0 to %n step %c1 : i64 {
    %0 = stencil.load %now : !f
    %1 = stencil.apply -> f64 {
      %east = stencil.access %0[1] : f64
      stencil.yield %east : f64
    }
    // expected-error@+1 {{the high halo of 'now' along x is stale}}
    stencil.store %1 to %next : !f
    stencil.swap %now, %next : !f
  }
  return
}

// -----
// A count that only the call knows is tested once, before the loop.
// CHECK-LABEL: func.func @parity
// CHECK: stencil.floordiv
// CHECK: stencil.require %{{.*}} ["the high halo of 'a' along x is stale
// CHECK: scf.for
// CHECK-NOT: stencil.require
!f = !stencil.field<?xf64, halo = 1, boundary = periodic>
func.func @parity(%a: !f {stencil.name = "a"}, %b: !f, %n: i64) {
  %c0 = arith.constant 0 : i64
  %c1 = arith.constant 1 : i64
  %0 = stencil.load %b : !f
  stencil.store %0 to %a : !f
  scf.for %i = %c0 to %n step %c1 : i64 {
    stencil.swap %a, %b : !f
  }
  %1 = stencil.load %a : !f
  %2 = stencil.apply -> f64 {
    %east = stencil.access %1[1] : f64
    stencil.yield %east : f64
  }
  stencil.store %2 to %b : !f
  return
}

// -----
!u = !stencil.field<?xf64, at = "f", boundary = value>
!c = !stencil.field<?xf64, at = "c">
func.func @wall(%u: !u {stencil.name = "u"}, %w: !u, %c: !c) {
  %0 = stencil.load %w : !u
  stencil.store %0 to %u : !u
  %1 = stencil.load %u : !u
  %2 = stencil.apply -> f64 {
    %d = stencil.delta %1 along x : f64
    stencil.yield %d : f64
  }
  // expected-error@+1 {{the high wall face of 'u' along x is stale}}
  stencil.store %2 to %c : !c
  return
}

// -----
// A branch needs no halo where it is not chosen, and nothing is left to test.
// CHECK-LABEL: func.func @narrowed
// CHECK-NOT: stencil.require
// CHECK: return
!f = !stencil.field<?xf64>
func.func @narrowed(%a: !f, %zero: f64) {
  %c0 = arith.constant 0 : i64
  %0 = stencil.load %a : !f
  %1 = stencil.apply -> f64 {
    %i = stencil.index x
    %first = arith.cmpi eq, %i, %c0 : i64
    %west = stencil.access %0[-1] : f64
    %value = arith.select %first, %zero, %west : f64
    stencil.yield %value : f64
  }
  stencil.store %1 to %a : !f
  return
}

// -----
// What depends on a counter is tested for each pass.
// CHECK-LABEL: func.func @counted
// CHECK: scf.for
// CHECK: stencil.require %{{.*}} ["'table' is read at index ", " along z, past its high halo of width 0 after ", " interior points"]
!table = !stencil.field<?xf64, axes = "z">
func.func @counted(%table: !table {stencil.name = "table"}, %out: !stencil.field<f64>, %n: i64) {
  %c0 = arith.constant 0 : i64
  %c1 = arith.constant 1 : i64
  %0 = stencil.load %table : !table
  scf.for %i = %c0 to %n step %c1 : i64 {
    %1 = stencil.take %0 z(%i) : f64
    stencil.store %1 to %out : !stencil.field<f64>
  }
  return
}
