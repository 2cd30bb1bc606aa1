// Each form of --emit, and the two pipelines.

// RUN: stencil-opt %s --emit=ptx | FileCheck %s --check-prefix=PTX -DSM=90
// RUN: stencil-opt %s --emit=asm --target=sm_75 | FileCheck %s --check-prefix=PTX -DSM=75
// PTX: .target sm_[[SM]]
// PTX: .visible .entry {{[a-zA-Z0-9_]+}}(
// PTX: .maxntid
// PTX: sqrt.rn.f64
// PTX: cvt.rmi.f64.f64

// RUN: stencil-opt %s --emit=llvm --target=x86-64-v3 | FileCheck %s --check-prefix=LLVM
// LLVM: define void @[[KERNEL:[a-zA-Z0-9_]+]](ptr %0)
// LLVM: call void @[[KERNEL]].body(
// LLVM: define internal void @[[KERNEL]].body({{.*}}ptr noalias
// LLVM: @llvm.sqrt.v4f64

// RUN: stencil-opt %s --emit=asm --target=x86-64-v4 | FileCheck %s --check-prefix=AVX512
// AVX512: vsqrtpd {{.*}}%zmm
// RUN: stencil-opt %s --emit=asm --target=x86-64 | FileCheck %s --check-prefix=SSE2 \
// RUN:   --implicit-check-not=roundpd --implicit-check-not=ymm --implicit-check-not=floor
// SSE2: sqrtpd

// RUN: stencil-opt %s --emit=object -o %t.o
// RUN: llvm-nm %t.o | FileCheck %s --check-prefix=OBJECT --implicit-check-not=' U '
// OBJECT: T halocline_module_u03b7

// The same input gives the same bytes, in a file or on the standard output.
// RUN: stencil-opt %s --emit=module -o %t.hcm
// RUN: stencil-opt %s --emit=module | cmp - %t.hcm

// A large program gives the same bytes whichever thread compiles each part.
// RUN: stencil-opt %examples/mlir/shallow_water.mlir --emit=module -o %t.hcm
// RUN: stencil-opt %examples/mlir/shallow_water.mlir --emit=module | cmp - %t.hcm

// RUN: stencil-opt %s --emit=header -o %t.h
// RUN: FileCheck %s --check-prefix=HEADER < %t.h
// RUN: clang++ -x c++ -fsyntax-only -Wall -Wextra -Wno-unused-function -Werror \
// RUN:   -I %examples/../lib/CAPI %t.h
// HEADER: hc_embedded_call(halocline_module_u03b7(), "\316\267", call)
// HEADER: static inline hc_status u03b7_run(
// HEADER-NEXT: hc_float64_2d state_u_ /* 1+nx+2 by 8, written */)

// RUN: stencil-opt %s --emit=fortran --target=sm_80 | FileCheck %s --check-prefix=FORTRAN
// FORTRAN: module u03b7_stencils
// FORTRAN: char(206) // char(183)
// FORTRAN: real(c_double), intent(inout), target :: state_u(:, :)
// FORTRAN: hc_array(state_u, HC_CUDA)

// RUN: stencil-opt %s --stencil-to-cpu=target=x86-64-v3 | FileCheck %s --check-prefix=CPU
// CPU: stencil.launch @kernels::@[[KERNEL:[a-zA-Z0-9_]+]]
// CPU: llvm.func @[[KERNEL]](%{{.*}}: !llvm.ptr)
// CPU: llvm.intr.sqrt({{.*}}vector<4xf64>

// RUN: stencil-opt %s --stencil-to-nvvm | FileCheck %s --check-prefix=NVVM --implicit-check-not=__nv_
// NVVM: gpu.module @kernels
// NVVM: llvm.func {{.*}}nvvm.kernel{{.*}}nvvm.maxntid

// RUN: not stencil-opt %s 2>&1 >/dev/full | FileCheck %s --check-prefix=FULL
// FULL: error: cannot write the output: No space left on device

!field = !stencil.field<?x8xf64, halo = [[1, 2], 0]>
func.func @"η"(%field: !field {stencil.name = "state.u"}) {
  %u = stencil.load %field : !field
  %next = stencil.apply -> f64 {
    %here = stencil.access %u : f64
    %root = math.sqrt %here : f64
    %whole = math.floor %root : f64
    stencil.yield %whole : f64
  }
  stencil.store %next to %field : !field
  return
}
