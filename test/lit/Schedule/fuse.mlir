// RUN: stencil-opt %s --split-input-file --stencil-fuse \
// RUN:   | stencil-opt --split-input-file | FileCheck %s

// The third task passes the second, and joins the one that it shares a field with.
// The merged task covers both boxes, and each write keeps to its own.
// CHECK-LABEL: func.func @hull
// CHECK: stencil.task order "x" over [%c0_i64, %c65_i64]
// CHECK: stencil.write %{{.*}} to %arg1 x(%c0_i64, %c64_i64)
// CHECK-NOT: stencil.task
// CHECK: stencil.write %{{.*}} to %arg2 x(%c1_i64, %c65_i64)
// CHECK: stencil.task order "x" over [%c0_i64, %c1_i64]
// CHECK-NOT: stencil.task
!f = !stencil.field<?xf64>
func.func @hull(%a: !f, %b: !f, %c: !f, %d: !f, %x: f64) attributes {stencil.after = "materialise"} {
  %c0 = arith.constant 0 : i64
  %c1 = arith.constant 1 : i64
  %c64 = arith.constant 64 : i64
  %c65 = arith.constant 65 : i64
  stencil.task order "x" over [%c0, %c64] {
    %0 = stencil.read %a[0, 0, 0] : !f
    stencil.write %0 to %b : !f
  }
  stencil.task order "x" over [%c0, %c1] {
    stencil.write %x to %d : !f
  }
  stencil.task order "x" over [%c1, %c65] {
    %0 = stencil.read %a[0, 0, 0] : !f
    stencil.write %0 to %c : !f
  }
  return
}

// -----
// A task may read what another writes at its own point, and not at an offset.
// CHECK-LABEL: func.func @dependences
// CHECK: stencil.task
// CHECK-NOT: stencil.task
// CHECK: stencil.read %arg0[0, 0, 0]
// CHECK: stencil.task
// CHECK-NEXT: stencil.read %arg1[1, 0, 0]
!f = !stencil.field<?xf64, halo = 1>
func.func @dependences(%a: !f, %b: !f, %c: !f, %x: f64) attributes {stencil.after = "materialise"} {
  %c0 = arith.constant 0 : i64
  %n = stencil.extent %a x : !f
  stencil.task order "x" over [%c0, %n] {
    stencil.write %x to %a : !f
  }
  stencil.task order "x" over [%c0, %n] {
    %0 = stencil.read %a[0, 0, 0] : !f
    stencil.write %0 to %b : !f
  }
  stencil.task order "x" over [%c0, %n] {
    %0 = stencil.read %b[1, 0, 0] : !f
    stencil.write %0 to %c : !f
  }
  return
}

// -----
// Boxes share a loop only if their extents are known to be alike.
// CHECK-LABEL: func.func @extents
// CHECK: %[[LONGER:.*]] = arith.maxsi
// CHECK: stencil.task order "x" over [%c0_i64, %[[LONGER]]]
// CHECK-NEXT: stencil.write %arg3 to %arg0 x(
// CHECK-NEXT: stencil.write %arg3 to %arg2 x(
// CHECK: stencil.task
// CHECK-NEXT: stencil.write %arg3 to %arg1 :
!f = !stencil.field<?xf64>
func.func @extents(%a: !f, %b: !f, %c: !f, %x: f64) attributes {stencil.after = "materialise"} {
  %c0 = arith.constant 0 : i64
  %na = stencil.extent %a x : !f
  %nb = stencil.extent %b x : !f
  %nc = stencil.extent %c x : !f
  stencil.alike %na, %nc
  stencil.task order "x" over [%c0, %na] {
    stencil.write %x to %a : !f
  }
  stencil.task order "x" over [%c0, %nb] {
    stencil.write %x to %b : !f
  }
  stencil.task order "x" over [%c0, %nc] {
    stencil.write %x to %c : !f
  }
  return
}

// -----
// Two scans in one direction share a sweep. The shorter one keeps its carry at
// the level that is not its own.
// CHECK-LABEL: func.func @sweeps
// CHECK: stencil.task order "z" sequential z over [%c0_i64, %c33_i64]
// CHECK-NEXT: stencil.sweep %c0_i64 to %c33_i64 carry(%arg3, %arg3 : f64, f64)
// CHECK-NEXT: ^bb0(%[[SHORT:.*]]: f64, %{{.*}}: f64):
// CHECK: %[[NEXT:.*]] = arith.addf %[[SHORT]]
// CHECK: %[[KEPT:.*]] = arith.select %{{.*}}, %[[NEXT]], %[[SHORT]]
// CHECK: %[[OTHER:.*]] = arith.mulf
// CHECK: stencil.yield %[[KEPT]], %[[OTHER]]
!f = !stencil.field<33xf64, axes = "z">
func.func @sweeps(%a: !f, %b: !f, %c: !f, %x: f64) attributes {stencil.after = "materialise"} {
  %c0 = arith.constant 0 : i64
  %c32 = arith.constant 32 : i64
  %c33 = arith.constant 33 : i64
  stencil.task order "z" sequential z over [%c0, %c32] {
    %0 = stencil.sweep %c0 to %c32 carry(%x : f64) -> f64 {
    ^bb0(%carry: f64):
      %here = stencil.read %a[0, 0, 0] : !f
      %next = arith.addf %carry, %here : f64
      stencil.write %next to %b : !f
      stencil.yield %next : f64
    }
  }
  stencil.task order "z" sequential z over [%c0, %c33] {
    %0 = stencil.sweep %c0 to %c33 carry(%x : f64) -> f64 {
    ^bb0(%carry: f64):
      %here = stencil.read %a[0, 0, 0] : !f
      %next = arith.mulf %carry, %here : f64
      stencil.write %next to %c : !f
      stencil.yield %next : f64
    }
  }
  return
}
