halocline_mlir_library(HaloclineTransforms
  SOURCES
    Fills/DropFills.cpp
    Fills/FillChecks.cpp
    Fills/OutlineFills.cpp
  DEPENDS HaloclineDialect
)
halocline_tablegen(HaloclineTransforms Passes.td Passes.h.inc -gen-pass-decls
                   -name Transforms)
