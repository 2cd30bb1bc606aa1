halocline_unit_test(capi_test
  SOURCES ArgumentsTest.cpp BatchTest.cpp CudaTest.cpp HandlesTest.cpp
          PlanTest.cpp TapeTest.cpp ThreadsTest.cpp
  DEPENDS TestSupport cuda_emulator
)
target_compile_definitions(capi_test PRIVATE
  SAVED_MODULES="${CMAKE_CURRENT_SOURCE_DIR}/data/")
target_precompile_headers(capi_test PRIVATE <gtest/gtest.h>)

# A sanitizer has its own operator new, which this test would replace.
if(NOT HALOCLINE_SANITIZE)
  # It holds the runtime itself, since a library with its own copy of the C++
  # library would not call this test's operator new.
  halocline_unit_test(allocation_test
    SOURCES AllocationTest.cpp
    DEPENDS HaloclineRuntimeAPI TestSupport cuda_emulator
  )
  target_link_options(allocation_test PRIVATE LINKER:--wrap=__cxa_atexit)
endif()
