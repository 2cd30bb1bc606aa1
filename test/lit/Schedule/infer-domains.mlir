// RUN: stencil-opt %s --stencil-infer-domains --split-input-file \
// RUN:   | stencil-opt --split-input-file --mlir-print-local-scope \
// RUN:   | FileCheck %s --implicit-check-not=stencil.end --implicit-check-not=stencil.delta \
// RUN:       --implicit-check-not=stencil.mean

// A box holds what all the users read, and a type says where the value lives.
// CHECK-LABEL: func.func @staggered
// CHECK-SAME: stencil.after = "infer-domains"
// CHECK-DAG: %[[ZERO:.*]] = arith.constant 0 :
// CHECK-DAG: %[[BEFORE:.*]] = arith.constant -1 :
// CHECK-DAG: %[[N:.*]] = stencil.extent %arg0 x
// CHECK-DAG: %[[BEYOND:.*]] = arith.addi %[[N]], %c1_i64
// CHECK: stencil.inside %arg0 over [%[[BEFORE]], %[[BEYOND]]]
// CHECK: %[[C:.*]] = stencil.load %arg0 over [%[[BEFORE]], %[[BEYOND]]] {{.*}} !stencil.temp<f64, axes = "x", at = "c">
// CHECK: %[[F:.*]] = stencil.apply over [%[[ZERO]], %[[BEYOND]]] -> !stencil.temp<f64, axes = "x", at = "f">
// CHECK-NEXT: stencil.access %[[C]][0, 0, 0]
// CHECK-NEXT: stencil.access %[[C]][-1, 0, 0]
// CHECK-NEXT: arith.subf
// CHECK: %[[M:.*]] = stencil.apply over [%[[ZERO]], %[[N]]] -> !stencil.temp<f64, axes = "x", at = "c">
// CHECK-NEXT: stencil.access %[[F]][1, 0, 0]
// CHECK-NEXT: stencil.access %[[F]][0, 0, 0]
// CHECK-NEXT: arith.addf
// CHECK-NEXT: arith.constant 5.0
// CHECK: stencil.store %[[M]] to %arg1 x(%[[ZERO]], %[[N]])
!f = !stencil.field<?xf64, halo = 1, at = "c">
func.func @staggered(%a: !f, %b: !f) {
  %0 = stencil.load %a : !f
  %1 = stencil.apply -> f64 {
    %slope = stencil.delta %0 along x : f64
    stencil.yield %slope : f64
  }
  %2 = stencil.apply -> f64 {
    %centred = stencil.mean %1 along x : f64
    stencil.yield %centred : f64
  }
  stencil.store %2 to %b : !f
  return
}

// -----
// A value is copied for each meaning of its end. A result that nothing uses goes.
// CHECK-LABEL: func.func @two_ends
// CHECK-DAG: %[[FIVE:.*]] = arith.constant 5 :
// CHECK-DAG: %[[NINE:.*]] = arith.constant 9 :
// CHECK: %[[LONG:.*]] = stencil.apply -> !stencil.temp<i64, axes = ""> {
// CHECK-NEXT: stencil.given %[[NINE]]
// CHECK: %[[SHORT:.*]] = stencil.apply -> !stencil.temp<i64, axes = ""> {
// CHECK-NEXT: stencil.given %[[FIVE]]
// CHECK: stencil.store %[[SHORT]] to %arg0
// CHECK: stencil.store %[[LONG]] to %arg1
func.func @two_ends(%a: !stencil.field<5xi64>, %b: !stencil.field<9xi64>) {
  %0:2 = stencil.apply -> i64, i64 {
    %end = stencil.end x
    %unused = stencil.index y
    stencil.yield %unused, %end : i64, i64
  }
  stencil.store %0#1 to %a : !stencil.field<5xi64>
  stencil.store %0#1 to %b : !stencil.field<9xi64>
  return
}

// -----
// A scan spans its levels whichever are read, and a reduction all that it gathers.
// CHECK-LABEL: func.func @columns
// CHECK: stencil.load %arg0 over [%c0_i64, %c4_i64, %c0_i64, %c6_i64]
// CHECK: stencil.scan z ({{.*}}) over [%c0_i64, %c4_i64, %c0_i64, %c6_i64] -> !stencil.temp<f64, axes = "xz", at = "--">
// CHECK: stencil.take %{{.*}} z(%c5_i64) over [%c0_i64, %c4_i64] : {{.*}}, !stencil.temp<f64, axes = "x", at = "-">
// CHECK: stencil.reduce sum %{{.*}} over [%c0_i64, %c4_i64] : {{.*}}, !stencil.temp<f64, axes = "">
!f = !stencil.field<4x6xf64, axes = "xz">
func.func @columns(%a: !f, %start: f64) -> f64 {
  %0 = stencil.load %a : !f
  %1 = stencil.scan z (%carry = %start : f64) {
    %here = stencil.access %0 : f64
    %next = arith.addf %carry, %here : f64
    stencil.yield %next : f64
  }
  %end = stencil.end z
  %one = arith.constant 1 : i64
  %last = arith.subi %end, %one : i64
  %2 = stencil.take %1 z(%last) : f64
  %3 = stencil.reduce sum %2 : f64
  %4 = stencil.number %3 : f64
  return %4 : f64
}

// -----
// Faces exceed their centres by at most a point, and fields of one layout are
// probably about as long.
// CHECK-LABEL: func.func @sizes
// CHECK: %[[MORE:.*]] = stencil.excess
// CHECK: %[[FACES:.*]] = arith.addi %[[N:.*]], %[[MORE]]
// CHECK: stencil.alike %[[N]], %{{[0-9]+$}}
// CHECK: stencil.store %{{.*}} to %arg1 x(%{{.*}}, %[[FACES]])
!c = !stencil.field<?xf64, halo = 1, at = "c", layout = "grid">
!u = !stencil.field<?xf64, halo = 1, at = "f", layout = "grid">
func.func @sizes(%c: !c, %u: !u, %other: !c, %x: f64) {
  %0 = stencil.apply -> f64 {
    stencil.yield %x : f64
  }
  stencil.store %0 to %other : !c
  %1 = stencil.load %c : !c
  %2 = stencil.apply -> f64 {
    %slope = stencil.delta %1 along x : f64
    stencil.yield %slope : f64
  }
  stencil.store %2 to %u : !u
  return
}
