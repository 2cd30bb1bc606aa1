halocline_mlir_library(HaloclineConversion
  SOURCES
    KernelFunction.cpp
    LoopsToGpu.cpp
  DEPENDS HaloclineDialect
)
halocline_tablegen(HaloclineConversion Passes.td Passes.h.inc
                   -gen-pass-decls -name Conversion)
