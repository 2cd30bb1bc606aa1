halocline_library(HaloclineRuntimeAPI OBJECT
  SOURCES Calls.cpp Decompositions.cpp Devices.cpp Embedded.cpp Exit.cpp
          Modules.cpp Status.cpp
  DEPENDS HaloclineRuntime
)
target_compile_definitions(HaloclineRuntimeAPI PRIVATE
                           HALOCLINE_VERSION="${PROJECT_VERSION}")

# A shared library of the given halves. Its users see halocline.h and hc_*.
function(add_api_library name)
  add_library(${name} SHARED)
  halocline_shipped(${name})
  set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
  target_link_libraries(${name} PRIVATE ${ARGN})
  target_link_options(${name} PRIVATE LINKER:--version-script=${exports})
  target_include_directories(${name} INTERFACE
                             $<BUILD_INTERFACE:${PROJECT_BINARY_DIR}/include>)
  # Worker threads run the library's code, so it is never unloaded.
  target_link_options(${name} PRIVATE LINKER:-z,nodelete)
  if(NOT HALOCLINE_SANITIZE)
    target_link_options(${name} PRIVATE LINKER:-z,defs)
  endif()
  target_link_options(${name} PRIVATE LINKER:--wrap=__cxa_atexit)
  set_target_properties(${name} PROPERTIES LINK_DEPENDS ${exports})
endfunction()

file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/include)
file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/halocline.h
     ${PROJECT_BINARY_DIR}/include/halocline.h SYMBOLIC)

add_api_library(halocline_runtime HaloclineRuntimeAPI)

if(HALOCLINE_COMPILER)
  halocline_library(HaloclineCompilerAPI OBJECT
    SOURCES Compile.cpp OlderGlibc.cpp
    DEPENDS HaloclineTuning
  )
  add_api_library(halocline HaloclineRuntimeAPI HaloclineCompilerAPI
                  HaloclineTool)
endif()
