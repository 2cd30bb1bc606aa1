! Red-black over-relaxation. Each nest visits only the points of its colour.
subroutine run(p, rhs, omega, sweeps, nx, ny, nz) bind(c)
  use iso_c_binding, only: wp => c_double, c_long
  implicit none
  integer(c_long), value :: sweeps, nx, ny, nz
  real(wp), value :: omega
  real(wp), intent(inout) :: p(-1:nx, -1:ny, -1:nz)
  real(wp), intent(in) :: rhs(-1:nx, -1:ny, -1:nz)
  integer(c_long) :: i, j, k, half

  !$omp parallel private(half) firstprivate(omega)
  do half = 0, 2 * sweeps - 1
    !$omp do
    do k = 0, nz - 1
      do j = 0, ny - 1
        !$omp simd
        do i = mod(j + k + half, 2_c_long), nx - 1, 2
          p(i, j, k) = (1 - omega) * p(i, j, k) + omega / 6 * ( &
                       p(i - 1, j, k) + p(i + 1, j, k) + p(i, j - 1, k) + p(i, j + 1, k) &
                       + p(i, j, k - 1) + p(i, j, k + 1) - rhs(i, j, k))
        end do
      end do
    end do
  end do
  !$omp end parallel
end subroutine
