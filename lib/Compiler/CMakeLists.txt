halocline_mlir_library(HaloclineCompiler
  SOURCES
  DEPENDS HaloclineConversion HaloclineModule HaloclineTransforms
)
