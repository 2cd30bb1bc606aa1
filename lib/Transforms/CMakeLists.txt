halocline_mlir_library(HaloclineTransforms
  SOURCES
  DEPENDS HaloclineDialect
)
