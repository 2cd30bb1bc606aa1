! MUSCL tracer advection, nest by nest through work arrays, on one thread.
subroutine run(t, u, v, w, umask, vmask, tmask, sst, freezing, river, depth, &
               weight, fx, fy, sx, sy, dt, iterations, nx, ny, nz) bind(c)
  use iso_c_binding, only: wp => c_double, c_long
  implicit none
  integer(c_long), value :: iterations, nx, ny, nz
  real(wp), value :: dt
  real(wp), dimension(nx, ny, nz), intent(inout) :: t, weight, fx, fy, sx, sy
  real(wp), dimension(nx, ny, nz), intent(in) :: u, v, w, umask, vmask, tmask, sst
  real(wp), intent(in) :: freezing(nx, ny), river(nx, ny), depth(nz)
  integer(c_long) :: i, j, k, n
  real(wp) :: ice

  do n = 1, iterations
    do k = 1, nz
      do j = 1, ny
        do i = 1, nx
          ice = merge(1.0_wp, 0.0_wp, sst(i, j, k) <= freezing(i, j) + 0.1_wp)
          weight(i, j, k) = 1 - max(river(i, j) * depth(k), ice) * tmask(i, j, k)
        end do
      end do
    end do

    ! The horizontal sweep. Only inner points change, so no nest needs the last row of
    ! fx or the last column of fy.
    fx(nx, :, :) = 0
    fy(:, ny, :) = 0
    do k = 1, nz
      do j = 1, ny - 1
        do i = 1, nx - 1
          fx(i, j, k) = umask(i, j, k) * (t(i + 1, j, k) - t(i, j, k))
          fy(i, j, k) = vmask(i, j, k) * (t(i, j + 1, k) - t(i, j, k))
        end do
      end do
    end do
    sx(1, :, :) = 0
    sy(:, 1, :) = 0
    do k = 1, nz
      do j = 2, ny
        do i = 2, nx
          sx(i, j, k) = slope(fx(i, j, k), fx(i - 1, j, k))
          sy(i, j, k) = slope(fy(i, j, k), fy(i, j - 1, k))
        end do
      end do
    end do
    do k = 1, nz
      do j = 2, ny
        do i = 2, nx
          sx(i, j, k) = limited(sx(i, j, k), fx(i, j, k), fx(i - 1, j, k))
          sy(i, j, k) = limited(sy(i, j, k), fy(i, j, k), fy(i, j - 1, k))
        end do
      end do
    end do
    do k = 1, nz
      do j = 1, ny - 1
        do i = 1, nx - 1
          fx(i, j, k) = flux(t(i, j, k), t(i + 1, j, k), sx(i, j, k), sx(i + 1, j, k), &
                             u(i, j, k), weight(i, j, k), dt)
          fy(i, j, k) = flux(t(i, j, k), t(i, j + 1, k), sy(i, j, k), sy(i, j + 1, k), &
                             v(i, j, k), weight(i, j, k), dt)
        end do
      end do
    end do
    do k = 1, nz
      do j = 2, ny - 1
        do i = 2, nx - 1
          t(i, j, k) = t(i, j, k) - dt * (fx(i, j, k) - fx(i - 1, j, k) &
                                          + fy(i, j, k) - fy(i, j - 1, k))
        end do
      end do
    end do

    ! The vertical sweep.
    fx(:, :, nz) = 0
    do k = 1, nz - 1
      fx(:, :, k) = tmask(:, :, k) * (t(:, :, k + 1) - t(:, :, k))
    end do
    sx(:, :, 1) = 0
    do k = 2, nz
      do j = 1, ny
        do i = 1, nx
          sx(i, j, k) = slope(fx(i, j, k), fx(i, j, k - 1))
        end do
      end do
    end do
    do k = 2, nz
      do j = 1, ny
        do i = 1, nx
          sx(i, j, k) = limited(sx(i, j, k), fx(i, j, k), fx(i, j, k - 1))
        end do
      end do
    end do
    do k = 1, nz - 1
      do j = 2, ny - 1
        do i = 2, nx - 1
          fx(i, j, k) = flux(t(i, j, k), t(i, j, k + 1), sx(i, j, k), sx(i, j, k + 1), &
                             w(i, j, k), weight(i, j, k), dt)
        end do
      end do
    end do
    do k = 2, nz - 1
      do j = 2, ny - 1
        do i = 2, nx - 1
          t(i, j, k) = t(i, j, k) - dt * (fx(i, j, k) - fx(i, j, k - 1))
        end do
      end do
    end do
  end do

contains

  pure real(wp) function slope(g, before)
    real(wp), value :: g, before
    slope = (g + before) * (0.25_wp + sign(0.25_wp, g * before))
  end function

  pure real(wp) function limited(s, g, before)
    real(wp), value :: s, g, before
    limited = sign(1.0_wp, s) * min(abs(s), 2 * abs(before), 2 * abs(g))
  end function

  pure real(wp) function flux(here, next, s, s_next, speed, share, step)
    real(wp), value :: here, next, s, s_next, speed, share, step
    real(wp) :: half, alpha, reach
    half = sign(0.5_wp, speed)
    alpha = 0.5_wp - half
    reach = share * (half - 0.5_wp * speed * step)
    flux = speed * (alpha * (next + reach * s_next) + (1 - alpha) * (here + reach * s))
  end function
end subroutine
