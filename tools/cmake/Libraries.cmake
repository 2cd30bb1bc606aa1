# Declares the project's libraries so that the build enforces their layering.

# halocline_library(NAME [OBJECT] SOURCES file... [DEPENDS target...])
#
# A static library whose headers sit beside its sources and are included as
# "<Folder>/Header.h". Its include path holds a link to that one folder, so a
# target sees only the headers of the layers that it depends on.
function(halocline_library name)
  cmake_parse_arguments(ARG "OBJECT" "" "SOURCES;DEPENDS" ${ARGN})
  if(NOT ARG_SOURCES)
    set(ARG_SOURCES ${PROJECT_BINARY_DIR}/Empty.cpp)
    file(CONFIGURE OUTPUT ${ARG_SOURCES} CONTENT "")
  endif()
  if(ARG_OBJECT)
    add_library(${name} OBJECT ${ARG_SOURCES})
  else()
    add_library(${name} STATIC ${ARG_SOURCES})
  endif()
  cmake_path(GET CMAKE_CURRENT_SOURCE_DIR FILENAME folder)
  set(view ${PROJECT_BINARY_DIR}/layers/${folder})
  file(MAKE_DIRECTORY ${view})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${view}/${folder} SYMBOLIC)
  target_include_directories(${name} PUBLIC ${view})
  target_link_libraries(${name} PUBLIC ${ARG_DEPENDS})
endfunction()

# Marks a target that runs on other machines, whose C++ library may be older than
# the toolchain's. libgcc stays shared: a process must have only one unwinder.
function(halocline_shipped name)
  if(HALOCLINE_STATIC_LIBSTDCXX AND NOT HALOCLINE_SANITIZE)
    target_link_options(${name} PRIVATE -static-libstdc++
                        LINKER:--exclude-libs,libstdc++.a)
    # That archive's debug information is ten times the size of the runtime.
    if(NOT CMAKE_BUILD_TYPE MATCHES Deb)
      target_link_options(${name} PRIVATE LINKER:--strip-debug)
    endif()
  endif()
endfunction()

# halocline_unit_test(NAME SOURCES file... [DEPENDS target...])
#
# A GoogleTest executable, run by ctest under the label `unit`.
function(halocline_unit_test name)
  cmake_parse_arguments(ARG "" "" "SOURCES;DEPENDS" ${ARGN})
  add_executable(${name} ${ARG_SOURCES})
  # Optimising a test costs more time than it saves.
  target_compile_options(${name} PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-O0>)
  target_link_libraries(${name} PRIVATE ${ARG_DEPENDS} GTest::gmock_main
                                        Threads::Threads ${CMAKE_DL_LIBS})
  add_test(NAME ${name} COMMAND ${name})
  set_tests_properties(${name} PROPERTIES LABELS unit TIMEOUT 600)
endfunction()
