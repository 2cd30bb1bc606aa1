# Modules that are built by hand, so that the runtime is tested on its own.
add_library(sample_kernels MODULE Kernels.c)
# libFuzzer would go on reading the counters of a library that is unloaded.
target_compile_options(sample_kernels PRIVATE -fno-sanitize=fuzzer-no-link)
set_target_properties(sample_kernels PROPERTIES
                      LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

halocline_library(TestSupport
  SOURCES Harness.cpp Samples.cpp
  DEPENDS HaloclineModule halocline_runtime GTest::gtest
)
add_dependencies(TestSupport sample_kernels cuda_emulator)
target_compile_options(TestSupport PRIVATE -O0)
target_compile_definitions(TestSupport PRIVATE
  EMULATOR_LIBRARY="$<TARGET_FILE:cuda_emulator>"
  SAMPLE_LIBRARY="$<TARGET_FILE:sample_kernels>"
  SAMPLE_PTX="${CMAKE_CURRENT_SOURCE_DIR}/blend.ptx")
