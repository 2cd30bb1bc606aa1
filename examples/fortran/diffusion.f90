! Replaces a loop nest and its halo update with one call, and compares the two.
! Give the argument "cuda" where the stencils were compiled for a GPU.
program diffusion
  use, intrinsic :: iso_c_binding, only: c_f_pointer, c_sizeof
  use, intrinsic :: iso_fortran_env, only: int64, real64
  use diffuse_stencils, only: diffuse
  use halocline
  implicit none

  integer, parameter :: nx = 37, ny = 20, nz = 5, h = 2, steps = 10
  real(real64), parameter :: kappa = 0.1_real64
  real(real64), target :: u(1 - h:nx + h, 1 - h:ny + h, nz)
  real(real64) :: expected(1 - h:nx + h, 1 - h:ny + h, nz)
  character(8) :: device
  integer :: n

  call random_number(u)
  expected = u
  do n = 1, steps
    call diffuse_by_hand(expected)
  end do

  call get_command_argument(1, device)
  if (device == 'cuda') then
    call diffuse_on_gpu()
  else
    do n = 1, steps
      call diffuse(u, kappa)
    end do
  end if

  if (any(transfer(u, [0_int64]) /= transfer(expected, [0_int64]))) &
      error stop 'the call and the loops differ'
  print '(a, i0, a)', 'the call and the loops agree in all ', size(u), ' points'

contains

  subroutine diffuse_by_hand(u)
    real(real64), intent(inout) :: u(1 - h:nx + h, 1 - h:ny + h, nz)
    real(real64) :: next(nx, ny), around
    integer :: i, j, k

    u(1 - h:0, :, :) = u(nx - h + 1:nx, :, :)
    u(nx + 1:nx + h, :, :) = u(1:h, :, :)
    u(:, 1 - h:0, :) = u(:, ny - h + 1:ny, :)
    u(:, ny + 1:ny + h, :) = u(:, 1:h, :)
    do k = 1, nz
      do j = 1, ny
        do i = 1, nx
          around = (u(i + 1, j, k) + u(i - 1, j, k)) &
                   + (u(i, j + 1, k) + u(i, j - 1, k))
          next(i, j) = u(i, j, k) + (kappa * (around - (4 * u(i, j, k))))
        end do
      end do
      u(1:nx, 1:ny, k) = next
    end do
  end subroutine

  ! With OpenACC, call diffuse(u, kappa) inside host_data use_device(u).
  subroutine diffuse_on_gpu()
    type(hc_memory) :: memory
    real(real64), pointer :: on_gpu(:, :, :)

    call memory%create(HC_CUDA, c_sizeof(u))
    call c_f_pointer(memory%data(), on_gpu, shape(u))
    call hc_copy(hc_array(on_gpu, HC_CUDA), hc_array(u))
    do n = 1, steps
      call diffuse(on_gpu, kappa)
    end do
    call hc_copy(hc_array(u), hc_array(on_gpu, HC_CUDA))
    call memory%release()
  end subroutine

end program
