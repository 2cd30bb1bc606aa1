halocline_mlir_library(HaloclineConversion
  SOURCES
    Fills/FieldFill.cpp
    Fills/HostedFills.cpp
    Fills/LowerFill.cpp
    Fills/LowerTransfer.cpp
    Fills/RuleArithmetic.cpp
    Fills/ThreadPool.cpp
    Fills/UnrollHalos.cpp
    KernelFunction.cpp
    Loops/CpuColumns.cpp
    Loops/CpuRows.cpp
    Loops/CpuTile.cpp
    Loops/GpuColumns.cpp
    Loops/GpuThreads.cpp
    Loops/KernelFacts.cpp
    Loops/PointEmitter.cpp
    Loops/Rings.cpp
    Loops/Strands.cpp
    LoopsToGpu.cpp
    StencilToAffine.cpp
    Vector/LaneShapes.cpp
    Vector/LoopsToVector.cpp
    Vector/Pipelining.cpp
    Vector/SlidingLoads.cpp
    Vector/Widener.cpp
    Math/Accumulator.cpp
    Math/Division.cpp
    Math/ExpandMath.cpp
    Math/ExpandReductions.cpp
    Math/Exponentials.cpp
    Math/Formula.cpp
    Math/Trigonometry.cpp
  DEPENDS HaloclineDialect
)
halocline_tablegen(HaloclineConversion Passes.td Passes.h.inc
                   -gen-pass-decls -name Conversion)
