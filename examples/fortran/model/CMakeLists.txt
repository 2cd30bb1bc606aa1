# Builds a Fortran model whose stencils are written in Python.
cmake_minimum_required(VERSION 3.25)
project(Model LANGUAGES Fortran)

if(NOT TARGET Halocline::runtime)
  find_package(Halocline 0.1 REQUIRED)
endif()
find_package(MPI REQUIRED COMPONENTS Fortran)

add_executable(model domain.f90 kinds.F90 model.f90)
halocline_add_stencils(model stencils.py FORTRAN)
target_link_libraries(model PRIVATE MPI::MPI_Fortran)
# The model's own loops must round each operation, as the stencils do.
target_compile_options(model PRIVATE -ffp-contract=off)
