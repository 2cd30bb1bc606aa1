! The model in each real kind. `wp` is its working precision.
module single_precision
  use, intrinsic :: iso_fortran_env, only: wp => real32
  use mpi_f08, only: mpi_wp => MPI_REAL4
#include "ocean.inc"
end module

module double_precision
  use, intrinsic :: iso_fortran_env, only: wp => real64
  use mpi_f08, only: mpi_wp => MPI_REAL8
#include "ocean.inc"
end module
