halocline_library(HaloclineModule
  SOURCES Error.cpp Format.cpp Validate.cpp
)
