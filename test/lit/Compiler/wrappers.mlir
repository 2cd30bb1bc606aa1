// RUN: split-file %s %t
// RUN: stencil-opt %t/kinds.mlir --emit=fortran --adjoint=step | FileCheck %s --check-prefix=KINDS
// RUN: stencil-opt %t/kinds.mlir --emit=object | llvm-nm - | FileCheck %s --check-prefix=SYMBOL
// RUN: stencil-opt %t/kinds.mlir --emit=object --library=sea | llvm-nm - | FileCheck %s --check-prefix=RENAMED
// RUN: not stencil-opt %t/kinds.mlir --library=sea 2>&1 | FileCheck %s --check-prefix=NO-FORM
// RUN: not stencil-opt %t/alike.mlir --emit=fortran 2>&1 | FileCheck %s --check-prefix=ALIKE
// RUN: not stencil-opt %t/unnamed.mlir --emit=fortran 2>&1 | FileCheck %s --check-prefix=UNNAMED
// RUN: stencil-opt %t/order.mlir --emit=fortran -o %t/out 2>&1 | FileCheck %s --check-prefix=ORDER
// RUN: stencil-opt %t/masks.mlir --emit=fortran --target=sm_90 | FileCheck %s --check-prefix=GPU

//--- kinds.mlir
// SYMBOL: T halocline_library_ocean
// RENAMED: T halocline_library_sea
// NO-FORM: --library needs a name, and --emit
// KINDS: module ocean_stencils
// KINDS: bind(c, name='halocline_library_ocean')
// KINDS: interface step{{$}}
// KINDS-NEXT: module procedure step{{$}}
// KINDS-NEXT: module procedure step4{{$}}
// KINDS: interface step_adjoint{{$}}
// KINDS-NEXT: module procedure step_adjoint{{$}}
// KINDS-NEXT: module procedure step4_adjoint{{$}}
module attributes {stencil.library = "ocean"} {
  func.func @step(%a: f64) -> f64 attributes {stencil.generic = "step"} {
    return %a : f64
  }
  func.func @step4(%a: f32) -> f32 attributes {stencil.generic = "step"} {
    return %a : f32
  }
}

//--- alike.mlir
// ALIKE: alike.mlir:3:1: 'f' and 'g' share the name 'both', but Fortran cannot tell them apart
func.func @f(%a: !stencil.field<?xi8>) attributes {stencil.generic = "both"} { return }
func.func @g(%a: !stencil.field<?xui8>) attributes {stencil.generic = "both"} { return }

//--- unnamed.mlir
// UNNAMED: needs a name in quotes as its stencil.library, not 1
module attributes {stencil.library = 1} {
  func.func @f() { return }
}

//--- order.mlir
// ORDER: order.mlir:2:1: warning: 'f' is compiled for an array 'c' whose subscript 2 is contiguous, {{.*}} hc.FieldType
func.func @f(%c: !stencil.field<?x?xf64, strides = [?, 1]> {stencil.name = "c"}) { return }

//--- masks.mlir
// A wrapper never touches a GPU's memory, so there a written mask has C's kind.
// GPU: subroutine hc_default_masks_1(
// GPU-NEXT: out, in, stat, errmsg)
// GPU-NEXT: logical(c_bool), intent(inout), target :: out(:)
// GPU-NEXT: logical, intent(in), target, contiguous :: in(:)
// GPU-NOT: allocate
!mask = !stencil.field<?xi1, strides = [?]>
func.func @f(%out: !mask {stencil.name = "out"}, %in: !mask {stencil.name = "in"}) {
  %0 = stencil.load %in : !mask
  stencil.store %0 to %out : !mask
  return
}
