halocline_mlir_library(HaloclineTransforms
  SOURCES
    Analysis/Bounds.cpp
    Analysis/Reach.cpp
    Analysis/Shapes.cpp
    Analysis/Staleness.cpp
    Analysis/SymEmitter.cpp
    Analysis/Symbolic.cpp
    Check/CheckPass.cpp
    Check/Legality.cpp
    Check/Overreach.cpp
    Check/Refusals.cpp
    Check/Sizes.cpp
    Check/StaleHalos.cpp
    Distribute/DistributePass.cpp
    Distribute/Exchanges.cpp
    Distribute/Splitting.cpp
    Fills/DropFills.cpp
    Fills/FillChecks.cpp
    Fills/HostFills.cpp
    Fills/OutlineFills.cpp
    Schedule/AssignStorage.cpp
    Schedule/BuildGraph.cpp
    Schedule/EmitPlan.cpp
    Schedule/Formulas.cpp
    Schedule/FuseTasks.cpp
    Schedule/Graph.cpp
    Schedule/Guards.cpp
    Schedule/KernelWriter.cpp
    Schedule/Schedule.cpp
    Schedule/SchedulePass.cpp
    Schedule/Stages.cpp
    Schedule/StoreValues.cpp
  DEPENDS HaloclineDialect
)
halocline_tablegen(HaloclineTransforms Passes.td Passes.h.inc -gen-pass-decls
                   -name Transforms)
