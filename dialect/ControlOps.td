// The operations that make fields, leave loops and watch a program as it runs.

#ifndef HALOCLINE_CONTROL_OPS_TD
#define HALOCLINE_CONTROL_OPS_TD

include "ProgramOps.td"

def Stencil_ZerosLikeOp : Stencil_Op<"zeros_like"> {
  let summary = "Gives a new field of zeros, whose sizes are those of a model";
  let description = [{
    The field is *local*: the runtime owns it. It is zeroed, halos included,
    each time the operation is reached, and its halos are stale until it is
    filled. It has the type and the strides of its model, so the two may be
    swapped. Messages call it by its `label`.

    A type after `->` may hold other numbers, and leave out axes. An axis that it
    keeps has the model's extent, halo, location and rules. Such a field lies
    without gaps, so it names no layout, and its only static stride is a 1.

    ```mlir
    %next = stencil.zeros_like %c : !tracer
    %count = stencil.zeros_like %c {label = "count"} : !tracer -> !stencil.field<i64>
    ```
  }];
  let arguments = (ins Stencil_Field:$model, OptionalAttr<StrAttr>:$label);
  let results = (outs Res<Stencil_Field, "", [MemAlloc]>:$result);
  let assemblyFormat = [{
    $model attr-dict `:` qualified(type($model))
    `` custom<OtherType>(ref(type($model)), type($result))
  }];
  let hasVerifier = 1;
}

def Stencil_BreakIfOp : Stencil_Op<"break_if"> {
  let summary = "Leaves the innermost loop if a truth value holds";
  let description = [{
    It stands directly in an `scf.for`, whose count stays the bound on its
    passes. The checks assume that any pass may leave here, and that all may
    run. On many ranks, all leave if the condition holds on any of them.

    ```mlir
    %small = arith.cmpf olt, %change, %tolerance : f64
    stencil.break_if %small
    ```

    With `fails`, a run that leaves here has no derivative. The function itself
    only leaves the loop, but its tangent and its adjoint end with an error. The
    message is `text`, with the `i64` and `f64` values between its pieces.

    ```mlir
    %wild = arith.cmpf ugt, %change, %tolerance : f64
    stencil.break_if %wild fails ["the level moves by ", " m"](%change : f64)
    ```

    The passes that differentiate mark such a break `stencil.fatal`. In a plan,
    each operand is a scratch field of one number.
  }];
  let arguments = (ins AnyTypeOf<[I1, Stencil_Field], "a truth value">:$condition,
      OptionalAttr<StrArrayAttr>:$text,
      Variadic<AnyTypeOf<[I64, F64, Stencil_Field], "an i64 or an f64">>:$values);
  let builders = [OpBuilder<(ins "::mlir::Value":$condition), [{
    $_state.addOperands(condition);
  }]>];
  let assemblyFormat = [{
    $condition (`fails` $text^)? (`(` $values^ `:` type($values) `)`)? attr-dict
    `` custom<Truth>(type($condition))
  }];
  let hasVerifier = 1;
}

def Stencil_InspectOp : Stencil_Op<"inspect"> {
  let summary = "Plan: ends the run if a box of a field holds a NaN or an infinity";
  let description = [{
    The box has a low and a high bound for each of the field's axes. The error
    gives this operation's line, the field, and the first such point.
  }];
  let arguments = (ins Stencil_Field:$field, Variadic<I64>:$box);
  let assemblyFormat = "$field " # Stencil_Over<>.format #
      " attr-dict `:` qualified(type($field))";
  let hasVerifier = 1;
}

def Stencil_WarnIfOp : Stencil_Op<"warn_if"> {
  let summary = "Plan: gives the caller a warning if a truth value holds";
  let description = [{
    The message is `text` with the integers between its pieces. A run gives it
    once at most. The scheduler moves each operand to a scratch field.
  }];
  let arguments = (ins AnyTypeOf<[I1, Stencil_Field]>:$condition,
      StrArrayAttr:$text, Variadic<AnyTypeOf<[I64, Stencil_Field]>>:$values);
  let assemblyFormat = [{
    $condition $text (`(` $values^ `:` type($values) `)`)? attr-dict
    `` custom<Truth>(type($condition))
  }];
  let hasVerifier = 1;
}

#endif // HALOCLINE_CONTROL_OPS_TD
