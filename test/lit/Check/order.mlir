// A pass that runs before one that it relies on is refused.

// RUN: split-file %s %t
// RUN: not stencil-opt %t/same.mlir --stencil-schedule 2>&1 | FileCheck %s --check-prefix=SAME -DPASS=infer-domains
// RUN: not stencil-opt %t/same.mlir --stencil-drop-fills 2>&1 | FileCheck %s --check-prefix=SAME -DPASS=drop-fills
// SAME: 'shift' needs --stencil-check before --stencil-[[PASS]], to resolve the stencil.same_as of 'b'

// Once it is checked, the shift goes through scratch.
// RUN: stencil-opt %t/same.mlir --stencil-check | stencil-opt --stencil-schedule | FileCheck %s --check-prefix=SCRATCH --implicit-check-not=stencil.checked
// SCRATCH: stencil.scratch

// The scheduler makes the other checks itself.
// RUN: sed 's/, stencil.same_as = 0//' %t/same.mlir > %t/apart.mlir
// RUN: stencil-opt %t/apart.mlir --stencil-check --stencil-schedule -o %t/plan.mlir
// RUN: stencil-opt %t/apart.mlir --stencil-schedule | diff %t/plan.mlir -
// RUN: sed 's/halo = 1/halo = 0/' %t/apart.mlir | not stencil-opt --stencil-schedule 2>&1 | FileCheck %s --check-prefix=PAST
// PAST: past its low halo

// DEFINE: %{ranks} = stencil-opt %examples/mlir/diffusion_mpi.mlir --stencil-check
// RUN: not %{ranks} --stencil-distribute 2>&1 | FileCheck %s --check-prefix=EARLY
// EARLY: needs --stencil-schedule before --stencil-distribute
// RUN: not %{ranks} --stencil-schedule --stencil-outline-fills 2>&1 | FileCheck %s --check-prefix=LATE
// LATE: needs --stencil-distribute before --stencil-outline-fills

// A plan is distributed once, though `--emit` runs every pass again.
// RUN: %{ranks} --stencil-schedule --stencil-distribute -o %t/rank.mlir
// RUN: stencil-opt %t/rank.mlir --stencil-distribute | diff %t/rank.mlir -

// RUN: stencil-opt %t/plan.mlir --convert-stencil-to-affine=gpu | not stencil-opt --emit=asm 2>&1 | FileCheck %s --check-prefix=GPU
// GPU: these loops were made for a GPU

//--- same.mlir
!f = !stencil.field<?xf64, halo = 1>
func.func @shift(%a: !f, %b: !f {stencil.name = "b", stencil.same_as = 0}) {
  %0 = stencil.load %a : !f
  %1 = stencil.apply -> f64 {
    %west = stencil.access %0[-1] : f64
    stencil.yield %west : f64
  }
  stencil.store %1 to %b : !f
  return
}
