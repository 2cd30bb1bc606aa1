if(HALOCLINE_COMPILER)
  halocline_unit_test(compiler_test
    SOURCES IsolationTest.cpp
    DEPENDS HaloclineCompiler
  )
endif()
