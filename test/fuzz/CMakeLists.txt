# halocline_fuzzer(NAME RUNS count SOURCES file... [DEPENDS target...])
#
# A libFuzzer executable. ctest runs it briefly from a fixed seed, and
# `tools/dev fuzz` at length, with coverage and sanitizers throughout.
function(halocline_fuzzer name)
  cmake_parse_arguments(ARG "" "RUNS" "SOURCES;DEPENDS" ${ARGN})
  add_executable(${name} ${ARG_SOURCES})
  target_compile_options(${name} PRIVATE -fsanitize=fuzzer)
  target_link_options(${name} PRIVATE -fsanitize=fuzzer)
  target_link_libraries(${name} PRIVATE ${ARG_DEPENDS})
  add_test(NAME ${name} COMMAND ${name} -seed=1 -runs=${ARG_RUNS} -len_control=0)
  set_tests_properties(${name} PROPERTIES LABELS fuzz TIMEOUT 600)
endfunction()

halocline_fuzzer(module_fuzzer RUNS 20000
  SOURCES ModuleFuzzer.cpp
  DEPENDS TestSupport HaloclineRuntime
)
halocline_fuzzer(arguments_fuzzer RUNS 20000
  SOURCES ArgumentsFuzzer.cpp
  DEPENDS TestSupport
)
if(HALOCLINE_COMPILER)
  halocline_fuzzer(dialect_fuzzer RUNS 400
    SOURCES DialectFuzzer.cpp ProgramWriter.cpp
    DEPENDS HaloclineCompiler
  )
endif()
