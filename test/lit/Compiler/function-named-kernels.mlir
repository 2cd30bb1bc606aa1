// A function may have the name of the module of kernels, and callers see no other.

// RUN: stencil-opt %s --stencil-check --stencil-schedule -o %t.mlir
// RUN: FileCheck %s --check-prefix=PLAN < %t.mlir
// PLAN: func.func @kernels_1({{.*}}stencil.entry = "kernels"
// PLAN: func.func @kernels_0()
// PLAN: module @kernels {

// RUN: stencil-opt %s --emit=report | FileCheck %s --check-prefix=REPORT
// RUN: stencil-opt %t.mlir --emit=report | FileCheck %s --check-prefix=REPORT
// REPORT: entry: kernels{{$}}
// REPORT: launch kernels_0,
// REPORT: launch fill_halos,
// REPORT: entry: kernels_0{{$}}

// RUN: stencil-opt %s --emit=ptx | FileCheck %s --check-prefix=PTX
// PTX: .entry kernels_0(

// RUN: stencil-opt %s --emit=header | FileCheck %s --check-prefix=HEADER
// HEADER: hc_embedded_call(halocline_module_kernels(), "kernels", call)
// HEADER: hc_status kernels_run(

// RUN: stencil-opt %s --emit=fortran | FileCheck %s --check-prefix=FORTRAN
// FORTRAN: module kernels_stencils
// FORTRAN: public :: kernels_call{{$}}
// FORTRAN: public :: kernels{{$}}

!ring = !stencil.field<?xf64, halo = 1, boundary = periodic>
func.func @kernels(%out: !ring, %in: !ring) {
  %value = stencil.load %in : !ring
  stencil.store %value to %out : !ring
  stencil.fill_halo %out : !ring
  return
}

func.func @kernels_0() {
  return
}
