// The operations that derivatives need.

#ifndef HALOCLINE_DERIVE_OPS_TD
#define HALOCLINE_DERIVE_OPS_TD

include "ProgramOps.td"

def Stencil_StopGradientOp : Stencil_Op<"stop_gradient",
    [Pure, SameOperandsAndResultType]> {
  let summary = "Gives a number as it is, but with no derivative";
  let description = [{
    With `like`, the result has the derivative of that second number, whose
    value is not used.

    ```mlir
    %fixed = stencil.stop_gradient %exact : f64
    %inexact = stencil.stop_gradient %exact like %cheap : f64
    ```
  }];
  let arguments = (ins AnyTypeOf<[F32, F64]>:$value,
                       Optional<AnyTypeOf<[F32, F64]>>:$like);
  let results = (outs AnyTypeOf<[F32, F64]>:$result);
  let assemblyFormat = "$value (`like` $like^)? attr-dict `:` type($result)";
}

//===----------------------------------------------------------------------===//
// Loops in reverse
//===----------------------------------------------------------------------===//

def Stencil_RecordOp : Stencil_Op<"record"> {
  let summary = "Scheduler: lets a loop's passes be visited again, last to first";
  let description = [{
    It is the first statement of its loop. The fields in `state` are all that a
    pass needs to make the next one's `state`. The reverse of a pass reads only
    the first `needed` of them. The runtime counts the passes that begin, and
    saves some of their states on the tape of this number. With
    `stencil.after_fills`, it may do so after the fills that begin the pass.

    With `stencil.keeps_values`, the first `needed` fields are no part of a
    state. Each pass writes them, and its reverse reads them as it left them.
    They are undefined when a pass begins. A pass that breaks leaves those
    undefined that it has not come to, and its reverse must not depend on them.

    ```mlir
    stencil.record 0 needs 1 of(%now, %old : !field, !field)
    ```
  }];
  let arguments = (ins I64Attr:$tape, I64Attr:$needed,
      Arg<Variadic<Stencil_Field>, "", [MemRead]>:$state);
  let assemblyFormat = [{
    $tape `needs` $needed (`of` `(` $state^ `:` type($state) `)`)? attr-dict
  }];
}

def Stencil_RewindOp : Stencil_Op<"rewind"> {
  let summary = "Scheduler: makes a loop visit the recorded passes, last to first";
  let description = [{
    It is the first statement of its loop, whose counter then falls from the
    last pass that the tape's `record` saw to 0. Unless `state` is empty, a loop
    with a `replay` follows it. After that, the needed fields hold what they
    held when this pass began, or when it ended if the tape keeps values. The
    rest of the body may overwrite `state`.

    ```mlir
    stencil.rewind 0(%now, %old : !field, !field)
    ```
  }];
  let arguments = (ins I64Attr:$tape,
      Arg<Variadic<Stencil_Field>, "", [MemRead, MemWrite]>:$state);
  let assemblyFormat = "$tape (`(` $state^ `:` type($state) `)`)? attr-dict";
}

def Stencil_ReplayOp : Stencil_Op<"replay"> {
  let summary = "Scheduler: makes a loop run the passes after a saved state again";
  let description = [{
    It is the first statement of its loop, whose counter then runs from the pass
    that `rewind` has restored up to the one that is to be reversed. It runs
    that one too only if the tape keeps values, and has not saved those of that
    pass. The runtime may save more states on the way.

    ```mlir
    stencil.replay 0(%now, %old : !field, !field)
    ```
  }];
  let arguments = (ins I64Attr:$tape,
      Arg<Variadic<Stencil_Field>, "", [MemRead]>:$state);
  let assemblyFormat = "$tape (`(` $state^ `:` type($state) `)`)? attr-dict";
}

def Stencil_DiscardOp : Stencil_Op<"discard"> {
  let summary = "Plan: says that the next launch overwrites a box of a field";
  let description = [{
    The launch reads nothing of the field. If a saved state holds the field's
    storage, the runtime need then copy only the cells outside the box, which
    has a low and a high bound for each of the field's axes.

    ```mlir
    stencil.discard %next over [%c0, %n] : !field
    ```
  }];
  let arguments = (ins Arg<Stencil_Field, "", [MemRead, MemWrite]>:$field,
                       Variadic<I64>:$box);
  let assemblyFormat = "$field " # Stencil_Over<>.format #
      " attr-dict `:` qualified(type($field))";
}

//===----------------------------------------------------------------------===//
// Look-ups in reverse
//===----------------------------------------------------------------------===//

def Stencil_ScatterOp : Stencil_Op<"scatter", [Pure, AttrSizedOperandSegments]> {
  let summary = "Scheduler: the adjoint of a look-up";
  let description = [{
    Each point of the box adds its number to one point of the result: along each
    of `axes`, that which its index names, and along the result's other axes,
    its own. The box is over the axes of `temp`, and the indices have no others.
    They lie from 0 to below their `spans`. The sums are exact and rounded once.
    Outside the spans and the box, the result is unspecified.

    ```mlir
    %table = stencil.scatter %terms to "x"(%entries : !indices)
        within[%length] over[%c0, %n] : !value -> !value
    ```
  }];
  let arguments = (ins Stencil_Temp:$temp, StrAttr:$axes,
      Variadic<Stencil_Temp>:$indices, Variadic<I64>:$spans, Variadic<I64>:$box);
  let results = (outs Stencil_Temp:$result);
  let assemblyFormat = [{
    $temp `to` $axes `(` $indices `:` type($indices) `)` `within` `[` $spans `]`
    `over` `[` $box `]` attr-dict `:` qualified(type($temp)) `->`
    qualified(type($result))
  }];
}

#endif // HALOCLINE_DERIVE_OPS_TD
