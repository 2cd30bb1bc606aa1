// RUN: stencil-opt %s --stencil-check --stencil-schedule --split-input-file \
// RUN:   | FileCheck %s --check-prefixes=CHECK,CPU
// RUN: stencil-opt %s --stencil-check --stencil-schedule=target=gpu --split-input-file \
// RUN:   | FileCheck %s --check-prefixes=CHECK,GPU

// A costly flux is computed once, in a stage.
// CHECK-LABEL: func.func @flux
// CHECK-NOT: stencil.scratch
// CPU: %[[FLUX:.*]] = stencil.stage in planes from [0, 0, 0] to [0, 0, 1]
// GPU: %[[FLUX:.*]] = stencil.stage in registers from [0, 0, 0] to [0, 0, 1]
// CHECK: math.tanh
// CHECK-NOT: math.tanh
// CHECK: stencil.access %[[FLUX]][0, 0, 1]
// CHECK: stencil.access %[[FLUX]][0, 0, 0]
!f = !stencil.field<?x?x?xf64, halo = 1, at = "ccc">
func.func @flux(%a: !f, %out: !f) {
  %0 = stencil.load %a : !f
  %flux = stencil.apply -> f64 {
    %slope = stencil.delta %0 along z : f64
    %limited = math.tanh %slope : f64
    stencil.yield %limited : f64
  }
  %1 = stencil.apply -> f64 {
    %d = stencil.delta %flux along z : f64
    stencil.yield %d : f64
  }
  stencil.store %1 to %out : !f
  return
}

// -----
// Two scans and a store are one kernel. The first scan waits in a column on the
// CPU and in scratch on a GPU; the second goes straight to the field.
// CHECK-LABEL: func.func @down_and_up
// CPU-NOT: stencil.scratch
// GPU: stencil.scratch
// CHECK: stencil.launch
// CHECK-NEXT: return
// CHECK: order "xz" sequential z
// CPU: stencil.column
// CHECK: stencil.sweep
// CHECK: stencil.write
// CHECK: stencil.sweep {{.*}} reverse
// CHECK: %[[NEXT:.*]] = arith.mulf
// CHECK-NEXT: stencil.write %[[NEXT]]
// CHECK-NEXT: stencil.yield %[[NEXT]]
!f = !stencil.field<?x?xf64, axes = "xz", at = "cc">
func.func @down_and_up(%a: !f, %start: f64) {
  %0 = stencil.load %a : !f
  %1 = stencil.scan z (%carry = %start : f64) {
    %here = stencil.access %0 : f64
    %next = arith.addf %carry, %here : f64
    stencil.yield %next : f64
  }
  %2 = stencil.scan z reverse (%carry = %start : f64) {
    %here = stencil.access %1 : f64
    %next = arith.mulf %carry, %here : f64
    stencil.yield %next : f64
  }
  stencil.store %2 to %a : !f
  return
}

// -----
// A column's sum stays in a register, even for a user of every level.
// CHECK-LABEL: func.func @normalise
// CHECK-NOT: stencil.scratch
// CHECK: stencil.launch
// CHECK-NEXT: return
// CHECK: %[[SUM:.*]] = stencil.sweep
// CHECK: stencil.sweep
// CHECK: arith.divf %{{.*}}, %[[SUM]]
!f = !stencil.field<?x?xf64, axes = "xz", at = "cc">
func.func @normalise(%a: !f) {
  %0 = stencil.load %a : !f
  %1 = stencil.reduce sum %0 along z : f64
  %2 = stencil.apply -> f64 {
    %here = stencil.access %0 : f64
    %sum = stencil.access %1 : f64
    %share = arith.divf %here, %sum : f64
    stencil.yield %share : f64
  }
  stencil.store %2 to %a : !f
  return
}

// -----
// A full reduction rides on the kernel that writes its operand.
// CHECK-LABEL: func.func @peak
// CHECK: stencil.clear
// CHECK-NEXT: stencil.launch
// CHECK-NEXT: stencil.launch
// CHECK-NEXT: stencil.result
// CHECK: stencil.write %[[VALUE:.*]] to
// CHECK-NEXT: stencil.accumulate max %[[VALUE]]
// CHECK: stencil.total max
!f = !stencil.field<?xf64, at = "c">
func.func @peak(%a: !f, %b: !f) -> f64 {
  %0 = stencil.load %a : !f
  stencil.store %0 to %b : !f
  %1 = stencil.load %b : !f
  %2 = stencil.reduce max %1 : f64
  %3 = stencil.number %2 : f64
  return %3 : f64
}

// -----
// A quotient that is the same at every level is computed once a column.
// CHECK-LABEL: func.func @stretch
// CHECK: stencil.scratch
// CHECK: stencil.launch
// CHECK-NEXT: stencil.launch
// CHECK-NEXT: return
// CHECK: arith.divf
// CHECK: stencil.kernel
// CHECK-NOT: arith.divf
// CHECK: arith.mulf
!f = !stencil.field<?x?x?xf64, at = "ccc">
!s = !stencil.field<?x?xf64, at = "cc">
func.func @stretch(%h: !f, %eta: !s, %depth: !s) {
  %0 = stencil.load %h : !f
  %1 = stencil.load %eta : !s
  %2 = stencil.load %depth : !s
  %3 = stencil.apply -> f64 {
    %thickness = stencil.access %0 : f64
    %top = stencil.access %1 : f64
    %column = stencil.access %2 : f64
    %ratio = arith.divf %top, %column : f64
    %change = arith.mulf %thickness, %ratio : f64
    stencil.yield %change : f64
  }
  stencil.store %3 to %h : !f
  return
}
