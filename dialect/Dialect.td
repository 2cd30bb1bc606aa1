// The stencil dialect itself.

#ifndef HALOCLINE_DIALECT_TD
#define HALOCLINE_DIALECT_TD

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/OpBase.td"

def Stencil_Dialect : Dialect {
  let name = "stencil";
  let cppNamespace = "::halocline::stencil";
  let summary = "Stencils and halo fills on structured grids";
  let description = [{
    A program is a `func.func` whose arguments are fields and numbers. It loads
    fields as immutable values, computes new values with `apply`, `scan` and
    `reduce`, and stores them, in order and inside `scf.for` loops. Along each
    of the axes x, y and z, index 0 is the first interior point.

    Arithmetic is written in `arith` and `math`, and evaluated exactly as
    written unless the function has the attribute `stencil.math = "fast"`. An
    argument may have the attributes `stencil.name`, which messages use, and
    `stencil.same_as = N`, which says that it is the same view as argument N.

    The dialect has three levels. People write the *program* operations, whose
    syntax is stable. The scheduler turns them into *plan* and *kernel*
    operations, which are printed for reading and may change between releases.
  }];
  let dependentDialects = ["::mlir::arith::ArithDialect"];
  let useDefaultTypePrinterParser = 1;
  let useDefaultAttributePrinterParser = 1;
}

class Stencil_Attr<string name, string attrMnemonic>
    : AttrDef<Stencil_Dialect, name> {
  let mnemonic = attrMnemonic;
}

#endif // HALOCLINE_DIALECT_TD
