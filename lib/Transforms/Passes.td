// The passes from stencil programs to plans and kernels.

include "mlir/Pass/PassBase.td"

def InlineCallsPass : Pass<"stencil-inline-calls", "::mlir::ModuleOp"> {
  let summary = "Replaces each `func.call` by the body of the function that it calls";
  let description = [{
    A call may stand among statements or inside a formula, and may pass numbers,
    fields and values on the grid. The body takes its caller's `stencil.math`,
    `stencil.split` and `stencil.debug`. A message about it names the line in the
    body, and then that of each call.

    A private function that is called, or that takes or gives a value on the
    grid, is then removed. The others remain entries. The pass refuses
    recursion, and a call of a derivative or of a function without a body.
  }];
}

def AddDerivativesPass : Pass<"stencil-add-derivatives", "::mlir::ModuleOp"> {
  let summary = "Gives a function a companion that is its adjoint or its tangent";
  let description = [{
    A function `@f` with `stencil.adjoint` gets `@f_adjoint` beside it, and one
    with `stencil.tangent` gets `@f_tangent`. Either attribute may list the
    names of the arguments to differentiate by. Without a list, those are all
    that hold floats, but for the spacings and signs of halo rules.

    | Companion | Its arguments, after those of `@f` |
    |---|---|
    | `@f_adjoint` | a cotangent field for each of those arguments, a seed for each float result, and the bytes for saved states |
    | `@f_tangent` | a tangent for each of those arguments |

    The pass only declares them, for `stencil-reverse` and `stencil-forward`.
    In a function that is no derivative, a break that `fails` becomes a plain one.
  }];
}

def ForwardPass : Pass<"stencil-forward", "::mlir::ModuleOp"> {
  let summary = "Makes a function compute its derivative in a direction too";
  let description = [{
    It rewrites each function that has `stencil.forward`, which then returns the
    derivative of each float result after its own results. An argument with
    `stencil.tangent_of = N` is the direction of argument N, and differs from it
    in its strides at most. Such a field is updated beside its own, halos
    included. Other fields get a local tangent if they need one. With
    `stencil.keeps_arguments`, the function's own stores go to local copies.

    The pass runs before the checks, and leaves an ordinary program. A solve is
    followed by another for its tangent. It refuses a derivative by a fold's
    sign, or by both the slope and the spacing of one rule.
  }];
  let dependentDialects = ["::mlir::arith::ArithDialect",
                           "::mlir::math::MathDialect",
                           "::mlir::scf::SCFDialect"];
}

def ExpandSolvesPass : Pass<"stencil-expand-solves", "::mlir::ModuleOp"> {
  let summary = "Writes each solve out as a loop of conjugate gradients";
  let description = [{
    It runs before the checks, so that they and the scheduler treat a solve as
    they do any other statements. The residual, the search direction and the
    numbers that pass between iterations each get a `stencil.zeros_like`. The
    inner products are exact sums over the grid's axes, one for each member of a
    batch, and a `stencil.break_if` ends the loop when no member goes on.

    What a region computes without its argument moves in front of the loop. The
    preconditioner's argument is filled only if it is read at an offset. A region
    that changes its argument or the unknown field is refused.
  }];
  let dependentDialects = ["::mlir::arith::ArithDialect",
                           "::mlir::math::MathDialect",
                           "::mlir::scf::SCFDialect"];
}

def CheckPass : Pass<"stencil-check", "::mlir::ModuleOp"> {
  let summary = "Refuses programs that misuse locations, sizes or halos";
  let description = [{
    Checks, in order: that the module holds only supported operations, within
    the limits; that centre and face values are never mixed; that sizes fit and
    regions lie inside their fields; that no read reaches past a halo; and that
    no stale halo is read. What is certain to fail is an error. What depends on
    run-time values becomes a `stencil.require`. An attribute that is misspelt
    or misplaced gets a warning, or an error if it could change a result.

    Each `stencil.zeros_like` becomes a further argument with `stencil.like`,
    which the runtime supplies, and a `stencil.clear` of it.
    Uses of an argument marked `stencil.same_as` move to the argument that it
    names. Halos are taken to be fresh when a function starts. The function
    keeps the attribute `stencil.checked` until it is scheduled.
  }];
  let dependentDialects = ["::mlir::arith::ArithDialect"];
}

def InferDomainsPass : Pass<"stencil-infer-domains", "::mlir::ModuleOp"> {
  let summary = "Gives each value its axes, its location and its box";
  let description = [{
    This is the first of the scheduler's passes, which `--stencil-schedule` runs
    in order. Each notes its name in the function's `stencil.after`, skips a
    function that is further on, and refuses one that is not far enough.

    A value's type gets its axes and its location. Its producer gets a box that
    holds every point at which a user evaluates it, in either branch of a
    select, and a store gets bounds on every axis. `delta` and `mean` become
    accesses. Each `end` becomes an integer, and a value whose users disagree on
    an end is copied. What the checks know about sizes stays as `stencil.excess`,
    `stencil.alike` and `stencil.inside`.

    It makes the checks itself on a function that `stencil-check` has not seen,
    but refuses one whose `stencil.same_as` that pass has yet to resolve.
  }];
  let dependentDialects = ["::mlir::arith::ArithDialect"];
}

def WatchStoresPass : Pass<"stencil-watch-stores", "::mlir::ModuleOp"> {
  let summary = "Makes a program look for NaNs and clamped look-ups as it runs";
  let description = [{
    In a function with `stencil.debug`, a `stencil.inspect` of the same box
    follows each store of floating-point numbers, and a `stencil.warn_if` reports
    the first point at which a look-up's index is clamped. Nothing is fused
    across these. Fills are not watched.

    It runs straight after `stencil-infer-domains`, whose boxes it needs, and
    removes the attribute.
  }];
  let options = [
    Option<"all", "all", "bool", "false",
           "Treats every function as if it had stencil.debug">
  ];
  let dependentDialects = ["::mlir::arith::ArithDialect"];
}

def MaskHolesPass : Pass<"stencil-mask-holes", "::mlir::ModuleOp"> {
  let summary = "Makes values 0 in the shares that no rank holds";
  let description = [{
    In a function with `stencil.holes`, each value that has x and y and is read
    at an offset along either becomes 0 wherever `stencil.held` is false. So no
    result depends on whether the scheduler stores that value. A function that
    is to be reversed also gets masks on what it stores and reduces.

    It runs between `stencil-infer-domains` and `stencil-reverse`, and sets the
    attribute to `"masked"`. It refuses a take or a lookup along x or y in a
    value that has both.
  }];
  let dependentDialects = ["::mlir::arith::ArithDialect"];
}

def ReversePass : Pass<"stencil-reverse", "::mlir::ModuleOp"> {
  let summary = "Makes a function compute its gradient too, in reverse mode";
  let description = [{
    It rewrites each function that has `stencil.reverse`, and keeps its
    signature and its results. Attributes of the arguments say what is wanted.

    | Attribute | The argument |
    |---|---|
    | `stencil.cotangent_of = N` | is a field that ends with the gradient by argument N, halos included; for a number, it has no axes |
    | `stencil.seeded` | is such a field, and starts with the cotangent of what the function would leave in argument N |
    | `stencil.seed_of = N` | is the cotangent of result N |
    | `stencil.memory` | is an i64 that bounds the bytes of saved states |

    The function then changes no other argument. The pass runs between
    `stencil-infer-domains` and `stencil-materialise`, so the checks have seen
    the program as it was written, and the scheduler sees its adjoint. It refuses
    a derivative through a float's bits, or by the sign of a fold.
  }];
  let dependentDialects = ["::mlir::arith::ArithDialect",
                           "::mlir::math::MathDialect",
                           "::mlir::scf::SCFDialect"];
}

def MaterialisePass : Pass<"stencil-materialise", "::mlir::ModuleOp"> {
  let summary = "Makes a task of each statement, and of each value that is stored";
  let description = [{
    A scan, a reduction and a value that outlives one of its inputs must be
    stored. Any other value is stored if the cost model finds that cheaper than
    computing it in each task that needs it. A stored value gets a
    `stencil.buffer`, and so does a store that reads its own field at an offset.

    Formulas that differ only by a shift count as one, and stand once in a task.
    A `take` moves down to the reads. An adjoint may store to buffers of its own,
    and adjacent such stores over one box share a task.
  }];
  let options = [
    Option<"fuse", "fuse", "bool", "true",
           "Without it, every value that is needed at two offsets is stored">
  ];
  let dependentDialects = ["::mlir::arith::ArithDialect"];
}

def FusePass : Pass<"stencil-fuse", "::mlir::ModuleOp"> {
  let summary = "Merges the tasks that are faster in one loop";
  let description = [{
    A task moves up past what it does not depend on, and joins the task with
    which the cost model expects it to save most. They may depend on each other
    only at one point, or within one column if there is a sweep. The merged task
    covers the hull of their boxes, so its writes may get bounds. Fills move next
    to those that they can share a launch with.

    Nothing moves into a loop or out of one, nor past a loop, a break or a test
    that debugging adds. This pass and `stencil-update-in-place` are those of
    the scheduler that may be left out.
  }];
  let dependentDialects = ["::mlir::arith::ArithDialect"];
}

def AssignStoragePass : Pass<"stencil-assign-storage", "::mlir::ModuleOp"> {
  let summary = "Puts each buffer in registers, in a column or in scratch";
  let description = [{
    A read of what the same point has just written becomes that number, and a
    buffer that is then unread goes. On the CPU, one that passes only between the
    sweeps of a task becomes a `stencil.column`. The others become scratch. Those
    of one type and about one size share their strides, and an allocation is used
    again once its last reader has run.
  }];
  let dependentDialects = ["::mlir::arith::ArithDialect"];
}

def PlaceStagesPass : Pass<"stencil-place-stages", "::mlir::ModuleOp"> {
  let summary = "Replaces each shifted formula by a stage, or by copies";
  let description = [{
    A formula that a task needs at several offsets becomes a `stencil.stage` if
    the cost model finds that cheaper than computing it at each. No
    `stencil.shift` is left, and what two statements share is computed once. A
    task with sweeps gets no stages.
  }];
  let dependentDialects = ["::mlir::arith::ArithDialect"];
}

def UpdateInPlacePass : Pass<"stencil-update-in-place", "::mlir::ModuleOp"> {
  let summary = "Spares the scratch of a store that reads its own field";
  let description = [{
    Such a store is one task that writes scratch, and one that copies that to
    the field. On the CPU the first task can write the field itself, if it reads
    it at no offset along its second or its third axis. It is then marked
    `stencil.in_place`: threads divide only such axes, and a new stage keeps the
    old rows that are read after they have been overwritten. Functions for a GPU,
    for no named target or for several ranks, and tasks with sweeps, are left
    alone.
  }];
}

def GuardReadsPass : Pass<"stencil-guard-reads", "::mlir::ModuleOp"> {
  let summary = "Marks the sides on which a read may leave its field";
  let description = [{
    A task evaluates both branches of a select, and all its statements over its
    whole box, so it may read where the program does not. Such a read gets a
    guard, unless scratch or a `stencil.inside` is proved to hold it. The
    `stencil.inside` operations then go.
  }];
}

def OutlineKernelsPass : Pass<"stencil-outline-kernels", "::mlir::ModuleOp"> {
  let summary = "Turns each task into a kernel and its launch";
  let description = [{
    The kernels go in the module `@kernels`, and the function becomes a plan.
    Each launch states how it uses its operands. Fills stay in the plan.
  }];
  let dependentDialects = ["::mlir::arith::ArithDialect"];
}

def DropFillsPass : Pass<"stencil-drop-fills", "::mlir::ModuleOp"> {
  let summary = "Drops the fills that nothing has outdated";
  let description = [{
    A fill goes if, on every path to it, its field was filled with the same
    data, and neither the field nor the data has been written since. That is
    followed through swaps and round loops. A field's first fill always stays,
    and so does every fill with a fold, since a second fold can change a cell.
    In a function that is to be reversed, any fill that writes no cell goes too.

    It refuses a `stencil.same_as` that `stencil-check` has yet to resolve.
  }];
}

def OutlineFillsPass : Pass<"stencil-outline-fills", "::mlir::ModuleOp"> {
  let summary = "Turns each run of adjacent fills in a plan into one launch";
  let description = [{
    The fills move to a kernel, in whose arguments each filled field is followed
    by its extents. The launch's box encloses all the fields and their halos.
    Equal kernels are shared. A run ends where a field is filled again, where
    one fill's field is another's data, and at the limit on kernel parameters.

    The pass also refuses a wall or fold with too few interior points, a fold
    over an x that is odd or not periodic, and data of the wrong size. It does
    not move fills: that is the scheduler's job.
  }];
  let dependentDialects = ["::mlir::arith::ArithDialect"];
}

def HostFillsPass : Pass<"stencil-host-fills", "::mlir::ModuleOp"> {
  let summary = "Folds fills into nearby GPU kernels, where that saves a launch";
  let description = [{
    A launch of fills goes if each of them finds a *host*: a kernel of the same
    block that covers about the field's interior, and writes neither the field
    nor its data. A fill may pass launches that do not depend on it. Only a
    later host may read the field, and those reads give what the fill leaves,
    since they follow the rules to cells that it does not write.

    The host gets `stencil.hosts_fills`, the fills, and two first arguments:
    whether its own box has points, and how many threads should fill. An empty
    box becomes one point, so that the fills still run. Each filled field is
    followed by its extents.

    It leaves plans with `stencil.split` and fields with a fold. A kernel that
    accumulates hosts nothing. A kernel hosts no field that it reads if it has
    three axes or sweeps, reads the field at a fixed index, or reads so much
    that it could run out of registers.
  }];
  let dependentDialects = ["::mlir::arith::ArithDialect"];
}

def WidenLoopsPass : Pass<"stencil-widen-loops", "::mlir::ModuleOp"> {
  let summary = "Lets a loop on ranks exchange a wide halo once for several passes";
  let description = [{
    Each innermost loop that would exchange gets a second form, marked
    `stencil.wide`, and a `stencil.depth` chooses between the two at run time.
    That form copies the rank's share into *windows*: scratch with room for a
    wide halo. It gathers the halo, runs a round of passes on boxes that shrink
    towards the share, and repeats that. At the end it copies the share back.

    Windows keep the indices of the whole grid. So what lies across a periodic
    side or a fold has windows of its own, on which the same kernels run, and
    fills copy between the windows of one rank. No bit can change.

    It leaves loops that reduce, break, are debugged, or save or restore states
    for a gradient; those that fill walls and periodic sides along one split
    axis; and functions with `stencil.holes`. It runs between `stencil-schedule`
    and `stencil-distribute`.
  }];
  let dependentDialects = ["::mlir::arith::ArithDialect"];
}

def DistributePass : Pass<"stencil-distribute", "::mlir::ModuleOp"> {
  let summary = "Turns a plan with `stencil.split` into the plan of one rank";
  let description = [{
    Indices stay global: each launch's box is cut to the rank's share. An
    exchange follows each run of fills, and precedes any read of another rank's
    cells whose copies are out of date. It sends only the layers that are read
    before the next one, or all that a caller may read after a fill. The launch
    after an exchange is divided into an interior, which runs while messages
    travel, and a rim. Accumulators
    are combined over the ranks. It runs between `stencil-schedule` and
    `stencil-outline-fills`, and skips a plan that it has marked with
    `stencil.distributed`.

    Each pass of a transposed fill that crosses ranks becomes a transposed
    exchange, which adjacent fills share.

    It refuses scans, one-axis reductions and takes along a split axis, and a
    read that reaches further along one than the field's halo, which the
    scheduler avoids. It also refuses a store to an argument with `stencil.whole`
    that has such an axis, unless that is a gradient. Every rank then sends its
    share to all the others.
  }];
  let dependentDialects = ["::mlir::arith::ArithDialect"];
}

def GateKernelsPass : Pass<"stencil-gate-kernels", "::mlir::ModuleOp"> {
  let summary = "Marks the GPU kernels that may be queued after a break has fired";
  let description = [{
    The host queues the passes of a loop ahead of the device, and learns of a
    break some passes late. So each kernel that is launched in a loop with a
    `stencil.break_if` gets `stencil.gated`. It will take the address of one
    word, the *gate*, and return at once unless that is 0.

    It leaves plans with `stencil.split`, whose ranks wait at each break.
  }];
}

def HoistUniformsPass : Pass<"stencil-hoist-uniforms", "::mlir::ModuleOp"> {
  let summary = "Moves float arithmetic on numbers alone from kernels to plans";
  let description = [{
    A value such as `1 / dx` is the same at every point, yet each thread of a
    GPU would compute it. The pass computes it before each launch instead, where
    the host evaluates it with the same bits, and hands it to the kernel as one
    more argument. It moves the four basic operations, square roots, choices
    and conversions. Where fast arithmetic allows it, a division by such a value
    becomes a product with its reciprocal.

    Math functions, integer arithmetic and whatever reads a field stay in the
    kernel. So does everything, if the kernel would get too many arguments.
  }];
  let dependentDialects = ["::mlir::arith::ArithDialect"];
}
