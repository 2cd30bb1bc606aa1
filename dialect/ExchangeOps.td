// The operations of a plan that runs on many ranks.

#ifndef HALOCLINE_EXCHANGE_OPS_TD
#define HALOCLINE_EXCHANGE_OPS_TD

include "StencilBase.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Stencil_ShareOp : Stencil_Op<"share", [Pure]> {
  let summary = "Plan: gives the indices that this rank owns along an axis";
  let description = [{
    The first and the last rank own the halos too: their outer bounds lie far
    beyond any field.
  }];
  let arguments = (ins Stencil_Axis:$axis);
  let results = (outs I64:$low, I64:$high);
  let assemblyFormat = "$axis attr-dict";
}

def Stencil_HeldOp : Stencil_Op<"held", [Pure]> {
  let summary = "Says whether any rank holds a point, or else it lies in a hole";
  let description = [{
    Only `stencil-mask-holes` writes it. It stands in the body of an `apply`,
    and its operands are the point's own x and y, at any offset. A point beyond
    the grid belongs to the nearest share.
  }];
  let arguments = (ins I64:$x, I64:$y);
  let results = (outs I1:$result);
  let assemblyFormat = "$x `,` $y attr-dict";
}

def Stencil_ExchangeStartOp
    : Stencil_Op<"exchange_start", [AttrSizedOperandSegments]> {
  let summary = "Plan: packs and sends the cells that other ranks hold copies of";
  let description = [{
    After the next `exchange_wait`, each rank's copies equal their owners' cells
    as they are now. For the fields in `filled`, so do the periodic and folded
    halos of the split axes. One exchange is under way at a time.

    With `transposed`, it is the adjoint of that one pass instead: the owner of
    each cell that the pass writes sends it to its source, and keeps 0.

    The kernels `pack` and `unpack` take the runtime's message buffer, its table
    of pieces, and then this operation's operands.
  }];
  let arguments = (ins StrAttr:$pack, StrAttr:$unpack,
      Variadic<Stencil_Field>:$filled, Variadic<Stencil_Field>:$copied,
      Variadic<AnyTypeOf<[Stencil_Element, Stencil_Field]>>:$signs,
      DefaultValuedAttr<Stencil_FillPasses, "FillPasses::None">:$transposed);
  let assemblyFormat = [{
    $pack $unpack
    oilist(`filled` `(` $filled `:` type($filled) `)`
           | `copied` `(` $copied `:` type($copied) `)`
           | `signs` `(` $signs `:` type($signs) `)`
           | `transposed` `(` $transposed `)`)
    attr-dict
  }];
}

def Stencil_ExchangeWaitOp : Stencil_Op<"exchange_wait"> {
  let summary = "Plan: receives and unpacks the exchange that is under way";
  let assemblyFormat = "attr-dict";
}

def Stencil_CombineOp : Stencil_Op<"combine"> {
  let summary = "Plan: merges the accumulators of all ranks, on every rank";
  let description = [{
    Ranks gathered different points along the axes in `over`. Along any other
    axis they gathered the same ones, and only the first rank counts.
  }];
  let arguments = (ins Stencil_Reduction:$kind,
      Arg<Stencil_Field, "", [MemRead, MemWrite]>:$field, StrAttr:$over);
  let assemblyFormat =
      "$kind $field `over` $over attr-dict `:` qualified(type($field))";
}

def Stencil_TransferOp : Stencil_Op<"transfer"> {
  let summary = "Kernel: copies a field's pieces to a message buffer, or back";
  let description = [{
    The kernel's first two arguments are the buffer and the table of pieces. The
    box counts the cells of a piece along x, and the pieces along y. Pieces that
    cross a fold are multiplied by `sign` as they are packed. With `transposed`,
    packing leaves zeros behind, and unpacking adds.
  }];
  let arguments = (ins Stencil_Field:$field, UnitAttr:$unpack,
                       Optional<AnyTypeOf<[Stencil_Element, Stencil_Field]>>:$sign,
                       UnitAttr:$transposed);
  let assemblyFormat = [{
    (`unpack` $unpack^)? $field (`sign` `(` $sign^ `:` type($sign) `)`)?
    (`transposed` $transposed^)? attr-dict `:` qualified(type($field))
  }];
}

#endif // HALOCLINE_EXCHANGE_OPS_TD
