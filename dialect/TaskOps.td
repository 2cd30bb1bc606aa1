// The operations that exist only between the passes of the scheduler.

#ifndef HALOCLINE_TASK_OPS_TD
#define HALOCLINE_TASK_OPS_TD

include "ProgramOps.td"

//===----------------------------------------------------------------------===//
// What the checks have established
//===----------------------------------------------------------------------===//

def Stencil_ExcessOp : Stencil_Op<"excess", [Pure]> {
  let summary = "Scheduler: marks a difference of extents that is 0 or 1";
  let description = [{
    The result is the operand. A field on faces may be one point longer than the
    centres that it is used with, and the size checks allow no more.
  }];
  let arguments = (ins I64:$difference);
  let results = (outs I64:$result);
  let assemblyFormat = "$difference attr-dict";
}

def Stencil_AlikeOp : Stencil_Op<"alike"> {
  let summary = "Scheduler: says that some extents are probably about equal";
  let description = [{
    Their fields are used together, or have one layout. This is a hint for
    fusion, and no result depends on it.
  }];
  let arguments = (ins Variadic<I64>:$extents);
  let assemblyFormat = "$extents attr-dict";
}

def Stencil_InsideOp : Stencil_Op<"inside", [AttrSizedOperandSegments]> {
  let summary = "Scheduler: says that a box lies within a field's storage";
  let description = [{
    It holds whenever all the integers after `when` are positive, because the
    checks refuse any other call. Reads within the box need no guard.
  }];
  let arguments = (ins Stencil_Field:$field, Variadic<I64>:$box,
                       Variadic<I64>:$conditions);
  let assemblyFormat = [{
    $field (`over` ` ` `[` $box^ `]`)? (`when` $conditions^)? attr-dict `:`
    qualified(type($field))
  }];
  let hasVerifier = 1;
}

def Stencil_GivenOp : Stencil_Op<"given", [Pure]> {
  let summary = "Scheduler: hands an integer that the plan works out to a formula";
  let description = [{
    It takes the place of `stencil.end`. A kernel gets the integer as one
    argument, and does not repeat the arithmetic that leads to it.
  }];
  let arguments = (ins I64:$integer);
  let results = (outs I64:$result);
  let assemblyFormat = "$integer attr-dict";
}

//===----------------------------------------------------------------------===//
// Tasks
//===----------------------------------------------------------------------===//

def Stencil_BufferOp : Stencil_Op<"buffer"> {
  let summary = "Scheduler: names a stored value that has no storage yet";
  let description = [{
    One task writes it, and later ones read it. `stencil-assign-storage` puts it
    in registers, in a column or in scratch.
  }];
  let results = (outs Res<Stencil_Field, "", [MemAlloc]>:$result);
  let assemblyFormat = "attr-dict `:` qualified(type($result))";
}

def Stencil_TaskOp : Stencil_Op<"task", [RecursiveMemoryEffects, SingleBlock,
    NoTerminator, NoRegionArguments]> {
  let summary = "Scheduler: runs its body at each point of a box";
  let description = [{
    It is a kernel and its launch in one, and its body uses the function's
    fields and numbers directly. `order` names its axes from the shortest stride
    to the longest. With a `sequential` axis, the body runs once for each column.

    ```mlir
    stencil.task order "x" over [%c0, %n] {
      %here = stencil.read %a[0, 0, 0] : !field
      stencil.write %here to %b : !field
    }
    ```
  }];
  let arguments = (ins StrAttr:$order, OptionalAttr<Stencil_Axis>:$sequential,
                       Variadic<I64>:$box);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = [{
    `order` $order (`sequential` $sequential^)? (`over` ` ` `[` $box^ `]`)?
    attr-dict-with-keyword $region
  }];
  let hasVerifier = 1;
  let hasRegionVerifier = 1;
  let extraClassDeclaration = [{
    AxisSet getAxes();
    /// The sequential axis, or kNoAxis.
    int getSweptAxis();
  }];
}

def Stencil_ShiftOp : Stencil_Op<"shift", [Pure, SameOperandsAndResultType]> {
  let summary = "Scheduler: gives what a number of a task is at another point";
  let description = [{
    A task holds each formula once, however many offsets it is needed at.
    `stencil-place-stages` replaces each shift by a stage or by a copy of the
    formula.

    ```mlir
    %west = stencil.shift %flux[-1, 0, 0] : f64
    ```
  }];
  let arguments = (ins Stencil_Element:$value, DenseI64ArrayAttr:$offsets);
  let results = (outs Stencil_Element:$result);
  let assemblyFormat = "$value `` $offsets attr-dict `:` type($result)";
  let hasVerifier = 1;
  let extraClassDeclaration = [{ Offset getOffset(); }];
}

#endif // HALOCLINE_TASK_OPS_TD
