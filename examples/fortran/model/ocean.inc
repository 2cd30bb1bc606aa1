! The body of a module that steps the ocean twice over: by stencils and by loops.
  use domain
  implicit none
  private
  public :: compare

  real(wp), parameter :: dt = 0.05_wp, f = 0.7_wp, alpha = 0.02_wp, beta = 0.08_wp
  real(wp), parameter :: kappa = 0.1_wp, nu = 0.03_wp
  integer, parameter :: passes = 3

  type :: state
    real(wp), allocatable, dimension(:, :, :) :: u, v, rho, p
    real(wp), allocatable :: tracers(:, :, :, :)
    real(wp) :: greatest
  end type

contains

  subroutine step_by_stencils(s)
    use ocean_stencils
    type(state), intent(inout), target :: s

    call density_within(first, last, s%rho, s%tracers, alpha, beta)
    call pressure_within(first, last, s%p, s%rho)
    call exchange(s%p, nz)
    call accelerate_within(first, last, s%u, s%v, s%p, wet, dt, f)
    call exchange(s%u, nz)
    call exchange(s%v, nz)
    call exchange(s%tracers, nz * ntracers)
    call advect_within(first, last, s%tracers, s%u, s%v, dt)
    call mix_columns_within(first, last, s%tracers, kappa)
    ! This one exchanges by itself, in each pass.
    call smooth_within(first, last, s%tracers, nu, passes, s%greatest)
  end subroutine

#include "loops.inc"

  ! The model's own exchange, of an array that has `layers` horizontal planes.
  subroutine exchange(a, layers)
    integer, intent(in) :: layers
    real(wp), intent(inout) :: a(lo(1):hi(1), lo(2):hi(2), layers)

    call shift(0, 1, a(last(1) - halo + 1:last(1), :, :), a(:first(1) - 1, :, :))
    call shift(0, -1, a(first(1):first(1) + halo - 1, :, :), a(last(1) + 1:, :, :))
    call shift(1, 1, a(:, last(2) - halo + 1:last(2), :), a(:, :first(2) - 1, :))
    call shift(1, -1, a(:, first(2):first(2) + halo - 1, :), a(:, last(2) + 1:, :))
  end subroutine

  subroutine shift(axis, direction, edge, ghosts)
    integer, intent(in) :: axis, direction
    real(wp), intent(in) :: edge(:, :, :)
    real(wp), intent(out) :: ghosts(:, :, :)
    real(wp) :: buffer(size(edge))
    integer :: from, to

    buffer = reshape(edge, shape(buffer))
    call MPI_Cart_shift(cart, axis, direction, from, to)
    call MPI_Sendrecv_replace(buffer, size(buffer), mpi_wp, to, 0, from, 0, cart, &
                              MPI_STATUS_IGNORE)
    ghosts = reshape(buffer, shape(ghosts))
  end subroutine

  subroutine start(s)
    type(state), intent(out) :: s
    integer :: i, j, k, n

    allocate (s%u(lo(1):hi(1), lo(2):hi(2), nz), source=0.0_wp)
    allocate (s%v, s%rho, s%p, source=s%u)
    allocate (s%tracers(lo(1):hi(1), lo(2):hi(2), nz, ntracers))
    do concurrent (i = lo(1):hi(1), j = lo(2):hi(2), k = 1:nz, n = 1:ntracers)
      s%tracers(i, j, k, n) = real(modulo(i * i * n + 7 * j * k, 23), wp) / 7
    end do
  end subroutine

  ! The bits of all that this rank owns.
  function bits(s)
    type(state), intent(in) :: s
    integer, allocatable :: bits(:)

    associate (i0 => first(1), i1 => last(1), j0 => first(2), j1 => last(2))
      bits = transfer([s%u(i0:i1, j0:j1, :), s%v(i0:i1, j0:j1, :), &
                       s%rho(i0:i1, j0:j1, :), s%p(i0:i1, j0:j1, :), &
                       s%tracers(i0:i1, j0:j1, :, :), s%greatest], [0])
    end associate
  end function

  subroutine compare(steps)
    integer, intent(in) :: steps
    type(state) :: by_stencils, by_loops
    logical :: same
    integer :: step

    call start(by_stencils)
    call start(by_loops)
    do step = 1, steps
      call step_by_stencils(by_stencils)
      call step_by_loops(by_loops)
    end do
    same = all(bits(by_stencils) == bits(by_loops))
    call MPI_Allreduce(MPI_IN_PLACE, same, 1, MPI_LOGICAL, MPI_LAND, cart)
    if (.not. same) error stop 'the stencils and the loops differ'
    if (rank == 0) print '(i0, a, f0.6)', storage_size(dt), &
        '-bit reals: the same bits as the loops; the greatest tracer is ', &
        by_stencils%greatest
  end subroutine
