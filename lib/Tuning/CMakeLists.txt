halocline_library(HaloclineTuning
  SOURCES Copies.cpp Search.cpp Trial.cpp TuningCache.cpp
  DEPENDS HaloclineCompiler HaloclineRuntime
)
