# What a project that uses Halocline needs beside the libraries.

# Defines Halocline::fortran. Every Fortran compiler has module files of its
# own, so the bindings in `folder` are built in the user's project.
function(_halocline_define_fortran folder)
  add_library(halocline_fortran STATIC EXCLUDE_FROM_ALL
              ${folder}/halocline_c.f90 ${folder}/halocline.f90
              ${folder}/halocline_compiler.f90)
  set(modules ${CMAKE_CURRENT_BINARY_DIR}/halocline_fortran_modules)
  set_target_properties(halocline_fortran PROPERTIES
    Fortran_MODULE_DIRECTORY ${modules} POSITION_INDEPENDENT_CODE ON)
  target_include_directories(halocline_fortran PUBLIC ${modules} PRIVATE ${folder})
  add_library(Halocline::fortran ALIAS halocline_fortran)
endfunction()

# Adds the rule that runs the Python file `source`, and writes its library to `text`.
function(_halocline_trace source text)
  if(NOT Python_EXECUTABLE)
    find_package(Python 3.10 REQUIRED COMPONENTS Interpreter)
  endif()
  set(writer ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/write_library.py)
  cmake_path(GET source FILENAME name)
  # Without this, Ninja would take the output's absolute path for another file.
  cmake_policy(PUSH)
  cmake_policy(SET CMP0116 NEW)
  add_custom_command(
    OUTPUT ${text}
    COMMAND ${Python_EXECUTABLE} ${writer} ${source} ${text}
    DEPENDS ${source} ${writer}
    DEPFILE ${text}.d
    WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
    COMMENT "Tracing the stencils of ${name}"
    VERBATIM)
  cmake_policy(POP)
endfunction()

# halocline_add_stencils(TARGET NAME.py|NAME.mlir [FORTRAN] [PROCESSOR name]
#                        [LIBRARY name] [ADJOINT function...] [TANGENT function...])
#
# Compiles the file into TARGET, with typed wrappers: NAME_stencils.h or, with
# FORTRAN, a Fortran module. PROCESSOR is stencil-opt's --target; the default is
# the machine that builds or, in a cross build, any CPU of the architecture built for.
# TARGET is linked to the runtime. ADJOINT and TANGENT add the derivatives of the
# named functions. A Python file is run by Python_EXECUTABLE, in the current source
# folder, and must define an hc.Library called `library`. LIBRARY takes the place of
# NAME and of the library's own name, which keeps two files apart in one program.
function(halocline_add_stencils target source)
  cmake_parse_arguments(PARSE_ARGV 2 ARG "FORTRAN" "PROCESSOR;LIBRARY"
                        "ADJOINT;TANGENT")
  if(DEFINED ARG_UNPARSED_ARGUMENTS OR DEFINED ARG_KEYWORDS_MISSING_VALUES)
    message(FATAL_ERROR "halocline_add_stencils takes a target, one file, "
                        "and then FORTRAN, PROCESSOR name, LIBRARY name, or "
                        "ADJOINT or TANGENT with names; got: ${ARGV}")
  endif()
  if(NOT ARG_PROCESSOR AND CMAKE_CROSSCOMPILING)
    string(REPLACE x86_64 x86-64 ARG_PROCESSOR "${CMAKE_SYSTEM_PROCESSOR}")
  endif()
  if(NOT ARG_PROCESSOR)
    set(ARG_PROCESSOR cpu)
  endif()
  # A runtime that is installed alone, as for another architecture, has no compiler.
  if(NOT TARGET Halocline::stencil-opt)
    find_program(HALOCLINE_STENCIL_OPT stencil-opt REQUIRED)
    add_executable(Halocline::stencil-opt IMPORTED)
    set_target_properties(Halocline::stencil-opt PROPERTIES
                          IMPORTED_LOCATION ${HALOCLINE_STENCIL_OPT})
  endif()
  cmake_path(ABSOLUTE_PATH source)
  cmake_path(GET source STEM LAST_ONLY name)
  if(DEFINED ARG_LIBRARY)
    set(name ${ARG_LIBRARY})
  endif()
  set(folder ${CMAKE_CURRENT_BINARY_DIR}/${target}_stencils)
  set(stem ${folder}/${name}_stencils)
  file(MAKE_DIRECTORY ${folder})
  cmake_path(GET source FILENAME file)
  if(file MATCHES "\\.py$")
    _halocline_trace(${source} ${stem}.mlir)
    set(source ${stem}.mlir)
  endif()

  if(ARG_FORTRAN)
    set(form fortran)
    set(wrappers ${stem}.f90)
    target_link_libraries(${target} PRIVATE Halocline::fortran)
    # The bindings take default integers, which must be as wide as the target's.
    set(options "$<TARGET_PROPERTY:${target},COMPILE_OPTIONS>")
    target_compile_options(halocline_fortran PRIVATE
                           "$<FILTER:${options},INCLUDE,^-(fdefault-integer-8|i8)$>")
  else()
    set(form header)
    set(wrappers ${stem}.h)
    target_include_directories(${target} PRIVATE ${folder})
  endif()
  list(TRANSFORM ARG_LIBRARY PREPEND --library=)
  list(TRANSFORM ARG_ADJOINT PREPEND --adjoint=)
  list(TRANSFORM ARG_TANGENT PREPEND --tangent=)
  set(compile Halocline::stencil-opt ${source} --target=${ARG_PROCESSOR}
              ${ARG_LIBRARY} ${ARG_ADJOINT} ${ARG_TANGENT})
  add_custom_command(
    OUTPUT ${stem}.o ${wrappers}
    COMMAND ${compile} --emit=object -o ${stem}.o
    COMMAND ${compile} --emit=${form} -o ${wrappers}
    DEPENDS ${source} Halocline::stencil-opt
    COMMENT "Compiling the stencils of ${file} for ${ARG_PROCESSOR}"
    VERBATIM)
  target_sources(${target} PRIVATE ${stem}.o ${wrappers})
  target_link_libraries(${target} PRIVATE Halocline::runtime)
endfunction()
