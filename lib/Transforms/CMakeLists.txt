halocline_mlir_library(HaloclineTransforms
  SOURCES
  DEPENDS HaloclineDialect
)
halocline_tablegen(HaloclineTransforms Passes.td Passes.h.inc -gen-pass-decls
                   -name Transforms)
