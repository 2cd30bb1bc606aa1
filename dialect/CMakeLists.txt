halocline_mlir_library(HaloclineDialect
  SOURCES
)
