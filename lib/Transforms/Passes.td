// The passes from stencil programs to plans and kernels.

include "mlir/Pass/PassBase.td"

def CheckPass : Pass<"stencil-check", "::mlir::ModuleOp"> {
  let summary = "Refuses programs that misuse locations, sizes or halos";
  let description = [{
    Checks, in order: that the module holds only supported operations, within
    the limits; that centre and face values are never mixed; that sizes fit and
    regions lie inside their fields; that no read reaches past a halo; and that
    no stale halo is read. What is certain to fail is an error. What depends on
    run-time values becomes a `stencil.require`.

    Uses of an argument marked `stencil.same_as` move to the argument that it
    names. Halos are taken to be fresh when a function starts.
  }];
  let dependentDialects = ["::mlir::arith::ArithDialect"];
}

def SchedulePass : Pass<"stencil-schedule", "::mlir::ModuleOp"> {
  let summary = "Turns each checked function into a plan and fused kernels";
  let description = [{
    Decides which values need scratch storage, groups statements into kernels,
    and places each shared intermediate: recomputed, or in a stage. The function
    becomes a plan of launches, and its kernels go in the module `@kernels`.
    Fills stay in the plan, next to those that they may share a launch with.

    It relies on the checks that `stencil-check` has made or inserted.
  }];
  let options = [
    Option<"target", "target", "std::string", "\"cpu\"", "`cpu` or `gpu`">,
    Option<"fuse", "fuse", "bool", "true",
           "Without it, each statement and each shifted value is a kernel">
  ];
  let dependentDialects = ["::mlir::arith::ArithDialect",
                           "::mlir::scf::SCFDialect"];
}
