// What a hand-written plan may not hold.

// RUN: split-file %s %t
// RUN: not stencil-opt %t/kernel.mlir --emit=report 2>&1 | FileCheck %s --check-prefix=KERNEL
// RUN: not stencil-opt %t/float.mlir --emit=report 2>&1 | FileCheck %s --check-prefix=FLOAT
// RUN: not stencil-opt %t/loop.mlir --emit=report 2>&1 | FileCheck %s --check-prefix=LOOP

// KERNEL: kernel.mlir:3:3: 'stencil.launch' op names no kernel
//--- kernel.mlir
func.func @f() attributes {stencil.plan} {
  %c = arith.constant 0 : i64
  stencil.launch "absent" [%c, %c, %c, %c, %c, %c] () uses []
  return
}

// FLOAT: float.mlir:2:8: 'math.exp' op cannot stand in a plan
//--- float.mlir
func.func @f(%x: f64) -> f64 attributes {stencil.plan} {
  %y = math.exp %x : f64
  return %y : f64
}

// LOOP: loop.mlir:2:3: 'scf.for' op must count from 0 in steps of 1
//--- loop.mlir
func.func @f(%n: i64) attributes {stencil.plan} {
  scf.for %i = %n to %n step %n : i64 {
  }
  return
}
