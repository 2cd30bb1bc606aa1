halocline_library(HaloclineRuntime
  SOURCES
  DEPENDS HaloclineModule Threads::Threads ${CMAKE_DL_LIBS}
)
