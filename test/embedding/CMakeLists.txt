# Runs the C, Fortran and Julia callers, on the CPU, the emulated driver and PoCL.
enable_language(Fortran)
# Examples of one name in two languages stay out of build/bin.
unset(CMAKE_RUNTIME_OUTPUT_DIRECTORY)
set(CMAKE_C_STANDARD 99)
set(CMAKE_C_EXTENSIONS OFF)
add_compile_options(
  "$<$<COMPILE_LANGUAGE:C>:-Wpedantic;-Wconversion;-Werror>"
  "$<$<COMPILE_LANGUAGE:Fortran>:-O2;-std=f2018;-Wall;-Werror;-fcheck=bounds,pointer>")

add_library(Halocline::runtime ALIAS halocline_runtime)
add_executable(Halocline::stencil-opt ALIAS stencil-opt)
include(Package/HaloclineStencils)
_halocline_define_fortran(${PROJECT_SOURCE_DIR}/lib/Bindings/Fortran)
set(examples ${PROJECT_SOURCE_DIR}/examples)
add_subdirectory(${examples} examples)

add_executable(shallow_water_c_gpu ${examples}/c/shallow_water.c)
target_compile_definitions(shallow_water_c_gpu PRIVATE DEVICE=HC_CUDA)
halocline_add_stencils(shallow_water_c_gpu ${examples}/mlir/shallow_water.mlir
                       PROCESSOR sm_75)
add_executable(shallow_water_c_opencl ${examples}/c/shallow_water.c)
target_compile_definitions(shallow_water_c_opencl PRIVATE DEVICE=HC_OPENCL)
halocline_add_stencils(shallow_water_c_opencl ${examples}/mlir/shallow_water.mlir
                       PROCESSOR spirv)
add_executable(diffusion_gpu ${examples}/fortran/diffusion.f90)
halocline_add_stencils(diffusion_gpu ${examples}/mlir/diffusion.mlir FORTRAN
                       PROCESSOR sm_75)
add_executable(wrappers_c wrappers.c)
target_link_libraries(wrappers_c PRIVATE Threads::Threads)
halocline_add_stencils(wrappers_c wrappers.mlir)
add_executable(wrappers_fortran wrappers.f90)
halocline_add_stencils(wrappers_fortran wrappers.mlir FORTRAN)
add_executable(namesakes_fortran namesakes.f90)
halocline_add_stencils(namesakes_fortran namesake_one.mlir FORTRAN)
halocline_add_stencils(namesakes_fortran namesake_two.mlir FORTRAN LIBRARY other)
add_executable(compiler_fortran compiler.f90)
target_link_libraries(compiler_fortran PRIVATE Halocline::fortran halocline)
set(saved ${PROJECT_SOURCE_DIR}/test/unit/CAPI/data)
add_executable(decay_c decay.c)
halocline_add_stencils(decay_c ${saved}/decay.mlir)
add_executable(decay_fortran decay.f90)
halocline_add_stencils(decay_fortran ${saved}/decay.mlir FORTRAN)
add_executable(derivatives_c derivatives.c)
halocline_add_stencils(derivatives_c ${saved}/decay.mlir ADJOINT decay TANGENT decay)
add_executable(released_caller released/caller.c)
target_link_libraries(released_caller PRIVATE halocline)

# These run the checkout's package as they are built, so they wait for its extension.
set(python ${Python_EXECUTABLE})
list(PREPEND Python_EXECUTABLE ${CMAKE_COMMAND} -E env
     PYTHONPATH=${PROJECT_SOURCE_DIR}/python)
add_executable(library_fortran library.f90)
halocline_add_stencils(library_fortran library.py FORTRAN ADJOINT smooth TANGENT smooth)
add_dependencies(library_fortran halocline_python)
find_package(MPI QUIET COMPONENTS C Fortran)
if(MPI_FOUND)
  add_executable(library_c library.c)
  halocline_add_stencils(library_c library.py)
  target_link_libraries(library_c PRIVATE MPI::MPI_C)
  add_subdirectory(${examples}/fortran/model model)
  add_dependencies(library_c halocline_python)
  add_dependencies(model halocline_python)
endif()
set(Python_EXECUTABLE ${python})

set(here ${CMAKE_CURRENT_BINARY_DIR})
set(pocl ${PROJECT_SOURCE_DIR}/.venv/pocl)
set(environment
    HALOCLINE_CACHE_DIR=${here}/cache
    HALOCLINE_CUDA_DRIVER=$<TARGET_FILE:cuda_emulator>
    HALOCLINE_LIBRARY=$<TARGET_FILE:halocline>
    HALOCLINE_OPENCL_LOADER=${pocl}/lib/libOpenCL.so.1
    OCL_ICD_VENDORS=${pocl}/etc/OpenCL/vendors
    POCL_CACHE_DIR=${here}/pocl
    POCL_WORK_GROUP_SPECIALIZATION=0
    JULIA_DEPOT_PATH=${here}/julia:
    PYTHONPATH=${PROJECT_SOURCE_DIR}/python)

function(embedding_test name)
  add_test(NAME ${name} COMMAND ${ARGN})
  set_tests_properties(${name} PROPERTIES LABELS embedding TIMEOUT 600
                                          ENVIRONMENT "${environment}")
endfunction()

# The command must print what Python's run of the same model gives.
function(shallow_water_test name)
  embedding_test(${name} ${Python_EXECUTABLE}
                 ${CMAKE_CURRENT_SOURCE_DIR}/shallow_water.py ${ARGN})
endfunction()

embedding_test(c_wrappers wrappers_c)
embedding_test(fortran_wrappers wrappers_fortran)
embedding_test(fortran_namesakes namesakes_fortran)
embedding_test(fortran_library library_fortran)
if(MPI_FOUND)
  set(on_ranks ${Python_EXECUTABLE} ${CMAKE_CURRENT_SOURCE_DIR}/on_ranks.py)
  embedding_test(c_library ${on_ranks} 2 $<TARGET_FILE:library_c>)
  embedding_test(fortran_model ${on_ranks} 1,4 $<TARGET_FILE:model>)
  set_tests_properties(fortran_model PROPERTIES PASS_REGULAR_EXPRESSION
                       "^32-bit reals: the same bits.*64-bit reals: the same bits")
endif()
embedding_test(c_decay decay_c)
embedding_test(fortran_decay decay_fortran)
embedding_test(c_derivatives ${Python_EXECUTABLE}
               ${CMAKE_CURRENT_SOURCE_DIR}/saved_gradient.py
               $<TARGET_FILE:derivatives_c>)
embedding_test(fortran_derivatives diffusion_adjoint)
# The released module holds code for x86-64.
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  embedding_test(c_released_header released_caller ${saved}/version3.hcm)
endif()
embedding_test(fortran_compiler compiler_fortran)
# The warning comes last, so the program has passed its other checks by then.
set_tests_properties(fortran_compiler PROPERTIES PASS_REGULAR_EXPRESSION
                     "warning: 'f' takes no stencil.maths")
embedding_test(fortran_diffusion_cpu diffusion)
embedding_test(fortran_diffusion_emulator diffusion_gpu cuda)
shallow_water_test(c_shallow_water_cpu $<TARGET_FILE:shallow_water_c>)
shallow_water_test(c_shallow_water_emulator $<TARGET_FILE:shallow_water_c_gpu>)
shallow_water_test(fortran_shallow_water_cpu --save=cpu
                   $<TARGET_FILE:shallow_water_fortran>)
shallow_water_test(fortran_shallow_water_emulator --save=sm_75
                   $<TARGET_FILE:shallow_water_fortran>)
shallow_water_test(c_shallow_water_opencl $<TARGET_FILE:shallow_water_c_opencl>)
shallow_water_test(fortran_shallow_water_opencl --save=spirv
                   $<TARGET_FILE:shallow_water_fortran>)
embedding_test(c_fortran_installed ${CMAKE_CURRENT_SOURCE_DIR}/installed.sh
               ${PROJECT_BINARY_DIR} ${Python_EXECUTABLE})

find_program(JULIA julia HINTS ${PROJECT_SOURCE_DIR}/.venv/bin)
set(package ${PROJECT_SOURCE_DIR}/lib/Bindings/Julia)
set(julia ${JULIA} --startup-file=no -O0 --project=${package})
embedding_test(julia_package ${julia} --threads=2 ${package}/test/runtests.jl)
embedding_test(julia_decay ${julia} ${CMAKE_CURRENT_SOURCE_DIR}/decay.jl
               ${saved}/decay.mlir)
shallow_water_test(julia_shallow_water_cpu ${julia} ${examples}/julia/shallow_water.jl)
shallow_water_test(julia_shallow_water_emulator ${julia}
                   ${examples}/julia/shallow_water.jl cuda)
shallow_water_test(julia_shallow_water_opencl ${julia}
                   ${examples}/julia/shallow_water.jl opencl)
if(NOT JULIA)
  set_tests_properties(julia_package julia_decay julia_shallow_water_cpu
                       julia_shallow_water_emulator julia_shallow_water_opencl
                       PROPERTIES DISABLED ON)
endif()
if(NOT EXISTS ${pocl})
  set_tests_properties(c_shallow_water_opencl fortran_shallow_water_opencl
                       julia_shallow_water_opencl PROPERTIES DISABLED ON)
endif()
