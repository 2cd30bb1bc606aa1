! Two ranks hold opposite shares of four, and sum a field over them.
program holes
  use, intrinsic :: iso_fortran_env, only: real64
  use halocline
  use mpi_f08
  implicit none

  integer, parameter :: firsts(2, 0:1) = reshape([1, 1, 4, 3], [2, 2])
  integer, parameter :: lasts(2, 0:1) = reshape([3, 2, 8, 7], [2, 2])
  type(hc_module) :: library
  type(hc_call) :: total
  type(hc_decomposition) :: shares
  real(real64), allocatable, target :: c(:, :)
  real(real64) :: found
  character(4096) :: path, message
  integer :: provided, rank, stat

  call MPI_Init_thread(MPI_THREAD_FUNNELED, provided)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  associate (comm => MPI_COMM_WORLD%MPI_VAL, first => firsts(:, rank), &
             last => lasts(:, rank))
    call shares%create(comm, first, last, stat, message)
    if (stat == 0 .or. index(message, 'must tile the grid') == 0) error stop 1
    call shares%create(comm, first, last, holes_in=[8, 7])
    allocate (c(first(1):last(1), first(2):last(2)), source=1.0_real64)
  end associate

  call get_command_argument(1, path)
  call library%load(trim(path))
  call total%create(library, 'total')
  call total%set_decomposition(shares)
  call total%set(1, hc_array(c))
  call total%run()
  call total%get(2, found)
  print '(f4.1)', found
  call MPI_Finalize()
end program
