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

def Stencil_DepthOp : Stencil_Op<"depth", [Pure]> {
  let summary = "Plan: chooses how many passes of a loop share one exchange";
  let description = [{
    The runtime weighs the exchanges that a wide halo saves against the work
    that it adds. The result is the same on all ranks, and 0 if the loop is best
    run as it was written, with so many `exchanges` in each of its `passes`.

    The bytes are for one point of the split axes: those that a pass moves,
    those that are copied to the loop's own storage and back, and those that a
    wide halo holds in each round of passes and in the first alone. Along x and
    y, a round of one pass needs so many `layers` of halo on both sides together,
    and each further pass adds the `growth`.
  }];
  let arguments = (ins I64:$passes, I64:$pass_bytes, I64:$copied_bytes,
      I64:$renewed_bytes, I64:$kept_bytes, I64Attr:$exchanges,
      ConfinedAttr<DenseI64ArrayAttr, [DenseArrayCount<2>]>:$layers,
      ConfinedAttr<DenseI64ArrayAttr, [DenseArrayCount<2>]>:$growth);
  let results = (outs I64:$result);
  let assemblyFormat = [{
    $passes `bytes` `(` $pass_bytes `,` $copied_bytes `,` $renewed_bytes `,`
    $kept_bytes `)` `exchanges` $exchanges `layers` $layers `growth` $growth
    attr-dict
  }];
}

def Stencil_ExchangeStartOp
    : Stencil_Op<"exchange_start", [AttrSizedOperandSegments]> {
  let summary = "Plan: packs and sends the cells that other ranks hold copies of";
  let description = [{
    After the next `exchange_wait`, each rank's copies equal their owners' cells
    as they are now. For the fields in `filled`, so do the periodic and folded
    halos of the split axes. One exchange is under way at a time.

    `margins` limits that to the copies that will be read. It has four numbers
    for each field: the layers below and above the share along x, and along y.

    With `windows`, the operands are those in which `stencil-widen-loops` keeps
    boxes of these fields. `cells` bounds each box along x and y, and `mirrored`
    says which lie across a fold. Windows that are `copied` get their cells from
    the first window of each owner. Those that are `filled` get their periodic
    and folded halos from the rank's own windows, with no message.

    With `transposed`, it is the adjoint of that one pass instead: the owner of
    each cell that the pass writes sends it to its source, and keeps 0.

    The kernels `pack` and `unpack` take the runtime's message buffer, its table
    of pieces, and then `filled`, `copied` and `signs`.
  }];
  let arguments = (ins StrAttr:$pack, StrAttr:$unpack,
      Variadic<Stencil_Field>:$filled, Variadic<Stencil_Field>:$copied,
      Variadic<AnyTypeOf<[Stencil_Element, Stencil_Field]>>:$signs,
      Variadic<Stencil_Field>:$windows, Variadic<I64>:$cells,
      DefaultValuedAttr<Stencil_FillPasses, "FillPasses::None">:$transposed,
      OptionalAttr<DenseI64ArrayAttr>:$margins,
      OptionalAttr<DenseBoolArrayAttr>:$mirrored);
  let assemblyFormat = [{
    $pack $unpack
    oilist(`filled` `(` $filled `:` type($filled) `)`
           | `copied` `(` $copied `:` type($copied) `)`
           | `signs` `(` $signs `:` type($signs) `)`
           | `transposed` `(` $transposed `)`
           | `windows` `(` $windows `:` type($windows) `)`
           | `cells` `[` $cells `]`)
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
