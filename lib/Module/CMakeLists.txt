halocline_library(HaloclineModule
  SOURCES
)
