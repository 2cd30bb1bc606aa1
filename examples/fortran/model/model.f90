! Runs the model in both real kinds, on any number of ranks, and checks that its
! stencils give the bits of its own loops.
program model
  use domain
  use double_precision, only: compare_double => compare
  use halocline, only: hc_decomposition
  use ocean_stencils, only: ocean_decompose
  use single_precision, only: compare_single => compare
  implicit none

  type(hc_decomposition) :: shares
  integer :: provided

  call MPI_Init_thread(MPI_THREAD_FUNNELED, provided)
  call decompose()
  call shares%create(cart%MPI_VAL, first, last)
  call ocean_decompose(shares)

  call compare_single(steps=20)
  call compare_double(steps=20)

  call shares%release()
  call MPI_Finalize()
end program
