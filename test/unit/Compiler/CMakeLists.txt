if(HALOCLINE_COMPILER)
  halocline_unit_test(compiler_test
    SOURCES ClosureTest.cpp IsolationTest.cpp
    DEPENDS HaloclineCompiler HaloclineTransforms
  )
endif()
