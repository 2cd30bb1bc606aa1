// A GPU sweeps contiguous columns through tiles in shared memory.
// RUN: stencil-opt %s --convert-stencil-to-affine=gpu --lower-affine --convert-loops-to-gpu | FileCheck %s

!columns = !stencil.field<?x?xf64, strides = [?, 1]>
!rows = !stencil.field<?x?xf64, strides = [1, ?]>

module {
func.func @plan() attributes {stencil.plan} {
  return
}
module @kernels {
  // Only the product enters the sweep, and the sum leaves in the same tile.
  // CHECK-LABEL: gpu.func @tiled
  // CHECK-SAME:  workgroup(%[[TILE:[a-z0-9]*]] : memref<288xf64, #gpu.address_space<workgroup>>)
  // CHECK:       %[[PRODUCT:.*]] = arith.mulf
  // CHECK-NEXT:  memref.store %[[PRODUCT]], %[[TILE]]
  // CHECK:       gpu.barrier
  // CHECK:       memref.load %[[TILE]]
  // CHECK-NEXT:  %[[SUM:.*]] = arith.addf
  // CHECK-NEXT:  memref.store %[[SUM]], %[[TILE]]
  // CHECK:       gpu.barrier
  // CHECK:       memref.load %[[TILE]]
  stencil.kernel @tiled order "xy" sequential y {
  ^bb0(%a: !columns, %b: !columns, %out: !columns, %n: i64):
    %first = arith.constant 0 : i64
    %zero = arith.constant 0.0 : f64
    %total = stencil.sweep %first to %n carry(%zero : f64) -> f64 {
    ^bb0(%sum: f64):
      %p = stencil.read %a[0, 0] : !columns
      %q = stencil.read %b[0, 0] : !columns
      %product = arith.mulf %p, %q : f64
      %next = arith.addf %sum, %product : f64
      stencil.write %next to %out : !columns
      stencil.yield %next : f64
    }
  }

  // CHECK-LABEL: gpu.func @reads_what_it_wrote
  // CHECK-NOT:   workgroup
  stencil.kernel @reads_what_it_wrote order "xy" sequential y {
  ^bb0(%a: !columns, %n: i64):
    %first = arith.constant 1 : i64
    stencil.sweep %first to %n {
      %below = stencil.read %a[0, -1] : !columns
      stencil.write %below to %a : !columns
      stencil.yield
    }
  }

  // CHECK-LABEL: gpu.func @coalesced_already
  // CHECK-NOT:   workgroup
  // CHECK:       gpu.block_dim
  stencil.kernel @coalesced_already order "xy" sequential y {
  ^bb0(%a: !rows, %out: !rows, %n: i64):
    %first = arith.constant 0 : i64
    stencil.sweep %first to %n {
      %p = stencil.read %a[0, 0] : !rows
      stencil.write %p to %out : !rows
      stencil.yield
    }
  }
}
}
