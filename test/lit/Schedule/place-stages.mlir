// RUN: stencil-opt %s --split-input-file --stencil-place-stages \
// RUN:   | stencil-opt --split-input-file | FileCheck %s --implicit-check-not=stencil.shift

// A costly formula becomes a stage, and a cheap one is written twice.
// CHECK-LABEL: func.func @costly_and_cheap
// CHECK: %[[STAGE:.*]] = stencil.stage in rows from [0, 0, 0] to [0, 1, 0]
// CHECK-NEXT: stencil.read %arg0[0, -1, 0]
// CHECK-NEXT: math.exp
// CHECK-NOT: stencil.stage
// CHECK: stencil.access %[[STAGE]][0, 1, 0]
// CHECK: stencil.access %[[STAGE]][0, 0, 0]
// CHECK: stencil.read %arg0[0, 0, 0]
// CHECK-NEXT: arith.negf
// CHECK: stencil.read %arg0[1, 0, 0]
// CHECK-NEXT: arith.negf
!f = !stencil.field<?x?xf64, halo = 1>
func.func @costly_and_cheap(%a: !f, %b: !f, %low: i64, %high: i64) attributes {stencil.after = "assign-storage"} {
  stencil.task order "xy" over [%low, %high, %low, %high] {
    %here = stencil.read %a[0, 0, 0] : !f
    %costly = math.exp %here : f64
    %south = stencil.shift %costly[0, -1, 0] : f64
    %first = arith.subf %costly, %south : f64
    %cheap = arith.negf %here : f64
    %east = stencil.shift %cheap[1, 0, 0] : f64
    %second = arith.mulf %cheap, %east : f64
    %sum = arith.addf %first, %second : f64
    stencil.write %sum to %b : !f
  }
  return
}

// -----
// Equal formulas are computed once, unless a write comes between their reads.
// A read that is used after a write to its field stays before that write.
// CHECK-LABEL: func.func @writes
// CHECK: %[[OLD:.*]] = stencil.read %arg0
// CHECK-NEXT: stencil.write %arg2 to %arg0
// CHECK-NEXT: %[[NEW:.*]] = stencil.read %arg0
// CHECK-NEXT: %[[SQUARE:.*]] = arith.mulf %[[NEW]], %[[NEW]]
// CHECK-NEXT: arith.addf %[[SQUARE]], %[[OLD]]
!f = !stencil.field<?xf64>
func.func @writes(%a: !f, %b: !f, %x: f64, %low: i64, %high: i64) attributes {stencil.after = "assign-storage"} {
  stencil.task order "x" over [%low, %high] {
    %old = stencil.read %a[0, 0, 0] : !f
    stencil.write %x to %a : !f
    %new = stencil.read %a[0, 0, 0] : !f
    %again = stencil.read %a[0, 0, 0] : !f
    %square = arith.mulf %new, %again : f64
    %sum = arith.addf %square, %old : f64
    stencil.write %sum to %b : !f
  }
  return
}
