! The model's own decomposition of a doubly periodic grid.
module domain
  use mpi_f08
  implicit none

  integer, parameter :: cells(2) = [29, 18], nz = 6, ntracers = 3
  ! The model's halo is wider than any stencil needs.
  integer, parameter :: halo = 2
  type(MPI_Comm) :: cart
  ! This rank owns the cells first..last, and its arrays span lo..hi.
  integer :: rank, first(2), last(2), lo(2), hi(2)
  logical, allocatable, target :: wet(:, :, :)

contains

  subroutine decompose()
    integer :: ranks, parts(2), place(2), i, j, k

    call MPI_Comm_size(MPI_COMM_WORLD, ranks)
    parts = 0
    call MPI_Dims_create(ranks, 2, parts)
    call MPI_Cart_create(MPI_COMM_WORLD, 2, parts, [.true., .true.], .true., cart)
    call MPI_Comm_rank(cart, rank)
    call MPI_Cart_coords(cart, rank, 2, place)
    first = place * cells / parts + 1
    last = (place + 1) * cells / parts
    lo = first - halo
    hi = last + halo

    ! A seamount stands in the middle.
    allocate (wet(lo(1):hi(1), lo(2):hi(2), nz))
    do concurrent (i = lo(1):hi(1), j = lo(2):hi(2), k = 1:nz)
      wet(i, j, k) = abs(i - 15) + abs(j - 9) + k > 6
    end do
  end subroutine

end module
