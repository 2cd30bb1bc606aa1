// RUN: stencil-opt %s --split-input-file --stencil-assign-storage \
// RUN:   | stencil-opt --split-input-file \
// RUN:   | FileCheck %s --check-prefixes=CHECK,CPU --implicit-check-not=stencil.buffer
// RUN: stencil-opt %s --split-input-file --stencil-set-target=target=sm_90 --stencil-assign-storage \
// RUN:   | FileCheck %s --check-prefixes=CHECK,GPU

// A buffer that is read at the point that wrote it stays in a register.
// CHECK-LABEL: func.func @register
// CHECK-NOT: stencil.scratch
// CHECK: stencil.task
// CHECK-NEXT: stencil.write %arg1 to %arg0
// CHECK-NEXT: }
!f = !stencil.field<?xf64>
func.func @register(%a: !f, %x: f64, %low: i64, %high: i64) attributes {stencil.after = "fuse"} {
  %kept = stencil.buffer : !f
  stencil.task order "x" over [%low, %high] {
    stencil.write %x to %kept : !f
    %0 = stencil.read %kept[0, 0, 0] : !f
    stencil.write %0 to %a : !f
  }
  return
}

// -----
// Scratch covers all that is read. The third buffer takes the place of the first,
// but the second lives at the same time as each.
// CHECK-LABEL: func.func @chain
// CHECK: %[[ONE:.*]] = stencil.scratch[%c-1_i64, %c64_i64]
// CHECK-NEXT: %[[TWO:.*]] = stencil.scratch[%c-1_i64, %c64_i64]
// CHECK-NEXT: stencil.task
// CHECK: to %[[ONE]]
// CHECK: to %[[TWO]]
// CHECK: to %[[ONE]]
// CHECK: to %arg0
!f = !stencil.field<?xf64>
func.func @chain(%a: !f, %x: f64) attributes {stencil.after = "materialise"} {
  %c0 = arith.constant 0 : i64
  %c64 = arith.constant 64 : i64
  %first = stencil.buffer : !f
  %second = stencil.buffer : !f
  %third = stencil.buffer : !f
  stencil.task order "x" over [%c0, %c64] {
    stencil.write %x to %first : !f
  }
  stencil.task order "x" over [%c0, %c64] {
    %0 = stencil.read %first[-1, 0, 0] : !f
    stencil.write %0 to %second : !f
  }
  stencil.task order "x" over [%c0, %c64] {
    %0 = stencil.read %second[0, 0, 0] : !f
    stencil.write %0 to %third : !f
  }
  stencil.task order "x" over [%c0, %c64] {
    %0 = stencil.read %third[0, 0, 0] : !f
    stencil.write %0 to %a : !f
  }
  return
}

// -----
// What is written before a loop must last through all its passes.
// CHECK-LABEL: func.func @loop
// CHECK-COUNT-2: stencil.scratch
!f = !stencil.field<?xf64>
func.func @loop(%a: !f, %x: f64, %n: i64) attributes {stencil.after = "fuse"} {
  %c0 = arith.constant 0 : i64
  %c1 = arith.constant 1 : i64
  %outer = stencil.buffer : !f
  %inner = stencil.buffer : !f
  stencil.task order "x" over [%c0, %n] {
    stencil.write %x to %outer : !f
  }
  scf.for %i = %c0 to %n step %c1 : i64 {
    stencil.task order "x" over [%c0, %n] {
      %0 = stencil.read %outer[0, 0, 0] : !f
      stencil.write %0 to %a : !f
    }
    stencil.task order "x" over [%c0, %n] {
      stencil.write %x to %inner : !f
    }
    stencil.task order "x" over [%c0, %n] {
      %0 = stencil.read %inner[0, 0, 0] : !f
      stencil.write %0 to %a : !f
    }
  }
  return
}

// -----
// Between two sweeps, a buffer is a column on the CPU and scratch on a GPU.
// CHECK-LABEL: func.func @column
// GPU: %[[HOME:.*]] = stencil.scratch
// CHECK: stencil.task
// CPU-NEXT: %[[HOME:.*]] = stencil.column
// CHECK: stencil.write %arg1 to %[[HOME]]
// CHECK: stencil.read %[[HOME]]
!f = !stencil.field<?x?xf64, axes = "xz">
func.func @column(%a: !f, %x: f64, %n: i64) attributes {stencil.after = "fuse"} {
  %c0 = arith.constant 0 : i64
  %kept = stencil.buffer : !f
  stencil.task order "xz" sequential z over [%c0, %n, %c0, %n] {
    stencil.sweep %c0 to %n {
      stencil.write %x to %kept : !f
      stencil.yield
    }
    stencil.sweep %c0 to %n reverse {
      %0 = stencil.read %kept[0, 0, 0] : !f
      stencil.write %0 to %a : !f
      stencil.yield
    }
  }
  return
}
