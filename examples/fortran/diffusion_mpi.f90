! Runs a stencil on a model's own communicator, decomposition and arrays, and
! compares the result with that of one rank that holds the whole grid.
program diffusion_mpi
  use, intrinsic :: iso_fortran_env, only: int64, real64
  use halocline
  use mix_stencils, only: mix, mix_call
  use mpi_f08
  implicit none

  integer, parameter :: n(2) = [37, 20], nz = 5, h = 2, steps = 10
  real(real64), allocatable, target :: share(:, :, :), whole(:, :, :)
  real(real64) :: total, expected
  type(MPI_Comm) :: cart
  integer :: provided, ranks, rank, parts(2), place(2), first(2), last(2)
  logical :: same

  call MPI_Init_thread(MPI_THREAD_FUNNELED, provided)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks)
  parts = 0
  call MPI_Dims_create(ranks, 2, parts)
  call MPI_Cart_create(MPI_COMM_WORLD, 2, parts, [.true., .true.], .true., cart)
  call MPI_Comm_rank(cart, rank)
  call MPI_Cart_coords(cart, rank, 2, place)
  first = place * n / parts + 1
  last = (place + 1) * n / parts

  call run(cart, first, last, share, total)
  call run(MPI_COMM_SELF, [1, 1], n, whole, expected)

  associate (ours => share(first(1):last(1), first(2):last(2), :), &
             theirs => whole(first(1):last(1), first(2):last(2), :))
    same = all(transfer([ours, total], [0_int64]) &
               == transfer([theirs, expected], [0_int64]))
  end associate
  call MPI_Allreduce(MPI_IN_PLACE, same, 1, MPI_LOGICAL, MPI_LAND, cart)
  if (.not. same) error stop 'the shares and the whole differ'
  if (rank == 0) print '(a, es24.17)', 'the same bits as one rank; sum ', total
  call MPI_Finalize()

contains

  ! Steps the cells first..last, which this rank of comm owns.
  subroutine run(comm, first, last, u, total)
    type(MPI_Comm), intent(in) :: comm
    integer, intent(in) :: first(2), last(2)
    real(real64), allocatable, target, intent(out) :: u(:, :, :)
    real(real64), intent(out) :: total
    type(hc_decomposition) :: decomposition
    type(hc_call) :: step
    integer :: i, j, k

    allocate (u(first(1) - h:last(1) + h, first(2) - h:last(2) + h, nz))
    do concurrent (i = first(1):last(1), j = first(2):last(2), k = 1:nz)
      u(i, j, k) = modulo(i * i + 7 * j * k, 23) / 7.0_real64
    end do

    call decomposition%create(comm%MPI_VAL, first, last)
    call mix_call(step)
    call step%set_decomposition(decomposition)
    do i = 1, steps
      call mix(u, 0.1_real64, total)
    end do
    call decomposition%release()
  end subroutine

end program
