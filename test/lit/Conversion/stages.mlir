// Where stages live: rolling buffers on the CPU, and registers on a GPU.
// RUN: stencil-opt %s --convert-stencil-to-affine | FileCheck %s --check-prefix=CPU
// RUN: stencil-opt %s --convert-stencil-to-affine=gpu | FileCheck %s --check-prefix=GPU
// RUN: stencil-opt %s --stencil-to-cpu -o %t
// RUN: stencil-opt %s --stencil-to-nvvm -o %t

!f = !stencil.field<?x?x?xf64, halo = 2, layout = "grid">

module {
func.func @plan() attributes {stencil.plan} {
  return
}
module @kernels {
  // The stage runs one row ahead of the body, in a ring of two rows. Both are
  // light and span the same part of a row, so they share a loop.
  // CPU-LABEL: func.func @rows
  // CPU:       %[[RING:.*]] = memref.view
  // CPU:       affine.for {{.*}} step 4096
  // CPU:         affine.for
  // CPU:           affine.for
  // CPU:             affine.parallel
  // CPU:               arith.mulf
  // CPU:               arith.remui %{{.*}}, %c2
  // CPU:               memref.store %{{.*}}, %[[RING]]
  // CPU-NOT:           affine.parallel
  // CPU:               scf.if
  // CPU-NOT:             arith.mulf
  // CPU:                 memref.prefetch
  // CPU-COUNT-2:         memref.load %[[RING]]

  // Two unrolled points share the middle one of three products.
  // GPU-LABEL:   func.func @rows
  // GPU-COUNT-3: arith.mulf
  // GPU-NOT:     arith.mulf
  stencil.kernel @rows order "xyz" unroll 2 {
  ^bb0(%in: !f, %out: !f):
    %square = stencil.stage in rows from [0, 0, 0] to [0, 1, 0] -> f64 {
      %a = stencil.read %in[0, 0, 0] : !f
      %b = arith.mulf %a, %a : f64
      stencil.yield %b : f64
    }
    %here = stencil.access %square : f64
    %north = stencil.access %square[0, 1] : f64
    %d = arith.subf %north, %here : f64
    stencil.write %d to %out : !f
  }

  // A plane's size is bounded by tiles on both of its axes.
  // CPU-LABEL: func.func @planes
  // CPU:       affine.for {{.*}} step 32
  // CPU-NEXT:    affine.for {{.*}} step 4096

  // The lower product is carried from the step before.
  // GPU-LABEL: func.func @planes
  // GPU:       %[[FIRST:.*]] = arith.mulf
  // GPU:       scf.for {{.*}} iter_args(%[[BELOW:.*]] = %[[FIRST]])
  // GPU:         %[[ABOVE:.*]] = arith.mulf
  // GPU-NEXT:    arith.subf %[[ABOVE]], %[[BELOW]]
  // GPU:         scf.yield %[[ABOVE]]
  stencil.kernel @planes order "xyz" march {
  ^bb0(%in: !f, %out: !f):
    %square = stencil.stage in planes from [0, 0, 0] to [0, 0, 1] -> f64 {
      %a = stencil.read %in[0, 0, 0] : !f
      %b = arith.mulf %a, %a : f64
      stencil.yield %b : f64
    }
    %here = stencil.access %square : f64
    %above = stencil.access %square[0, 0, 1] : f64
    %d = arith.subf %above, %here : f64
    stencil.write %d to %out : !f
  }

  // CPU-LABEL:   func.func @costly
  // CPU-NOT:     memref.view
  // CPU-COUNT-2: math.tanh

  // The next lane lends its result in two halves, so warps overlap by a lane.
  // GPU-LABEL:   func.func @costly
  // GPU-SAME:    tile = [31, 8, 1], block = [32, 8, 1]
  // GPU:         math.tanh
  // GPU-NOT:     math.tanh
  // GPU-COUNT-2: gpu.shuffle
  stencil.kernel @costly order "xyz" {
  ^bb0(%in: !f, %out: !f):
    %flux = stencil.stage in registers from [0, 0, 0] to [1, 0, 0] -> f64 {
      %a = stencil.read %in[0, 0, 0] : !f
      %b = math.tanh %a : f64
      %c = arith.divf %b, %a : f64
      stencil.yield %c : f64
    }
    %here = stencil.access %flux : f64
    %east = stencil.access %flux[1] : f64
    %d = arith.subf %east, %here : f64
    stencil.write %d to %out : !f
  }
}
}
