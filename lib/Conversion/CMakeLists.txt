halocline_mlir_library(HaloclineConversion
  SOURCES
  DEPENDS HaloclineDialect
)
