! The step as it was written before it had stencils.
  subroutine step_by_loops(s)
    type(state), intent(inout) :: s
    integer :: n, pass

    call find_pressure(s%p, s%rho, s%tracers)
    call exchange(s%p, nz)
    call accelerate(s%u, s%v, s%p)
    call exchange(s%u, nz)
    call exchange(s%v, nz)
    call exchange(s%tracers, nz * ntracers)
    do n = 1, ntracers
      call advect(s%tracers(:, :, :, n), s%u, s%v)
      call mix_columns(s%tracers(:, :, :, n))
      do pass = 1, passes
        call exchange(s%tracers(:, :, :, n), nz)
        call smooth(s%tracers(:, :, :, n))
      end do
    end do
    s%greatest = maxval(s%tracers(first(1):last(1), first(2):last(2), :, :))
    call MPI_Allreduce(MPI_IN_PLACE, s%greatest, 1, mpi_wp, MPI_MAX, cart)
  end subroutine

  subroutine find_pressure(p, rho, tracers)
    real(wp), intent(inout), dimension(lo(1):, lo(2):, :) :: p, rho
    real(wp), intent(in) :: tracers(lo(1):, lo(2):, :, :)
    real(wp) :: above
    integer :: i, j, k

    do j = first(2), last(2)
      do i = first(1), last(1)
        above = 0
        do k = nz, 1, -1
          rho(i, j, k) = beta * tracers(i, j, k, 2) - alpha * tracers(i, j, k, 1)
          above = above + rho(i, j, k)
          p(i, j, k) = above
        end do
      end do
    end do
  end subroutine

  subroutine accelerate(u, v, p)
    real(wp), intent(inout), dimension(lo(1):, lo(2):, :) :: u, v
    real(wp), intent(in) :: p(lo(1):, lo(2):, :)
    real(wp), dimension(lo(1):hi(1), lo(2):hi(2)) :: u0, v0
    real(wp) :: v_at_u, u_at_v
    integer :: i, j, k

    do k = 1, nz
      u0 = u(:, :, k)
      v0 = v(:, :, k)
      do j = first(2), last(2)
        do i = first(1), last(1)
          v_at_u = ((v0(i, j) + v0(i - 1, j)) + (v0(i, j + 1) + v0(i - 1, j + 1))) / 4
          u_at_v = ((u0(i, j) + u0(i, j - 1)) + (u0(i + 1, j) + u0(i + 1, j - 1))) / 4
          u(i, j, k) = 0
          v(i, j, k) = 0
          if (wet(i, j, k) .and. wet(i - 1, j, k)) &
              u(i, j, k) = u0(i, j) + dt * (f * v_at_u - (p(i, j, k) - p(i - 1, j, k)))
          if (wet(i, j, k) .and. wet(i, j - 1, k)) &
              v(i, j, k) = v0(i, j) - dt * (f * u_at_v + (p(i, j, k) - p(i, j - 1, k)))
        end do
      end do
    end do
  end subroutine

  subroutine advect(c, u, v)
    real(wp), intent(inout) :: c(lo(1):, lo(2):, :)
    real(wp), intent(in), dimension(lo(1):, lo(2):, :) :: u, v
    real(wp), dimension(lo(1):hi(1), lo(2):hi(2)) :: west, south
    integer :: i, j, k

    do k = 1, nz
      do concurrent (i = first(1):last(1) + 1, j = first(2):last(2) + 1)
        west(i, j) = u(i, j, k) * merge(c(i - 1, j, k), c(i, j, k), u(i, j, k) > 0)
        south(i, j) = v(i, j, k) * merge(c(i, j - 1, k), c(i, j, k), v(i, j, k) > 0)
      end do
      do concurrent (i = first(1):last(1), j = first(2):last(2))
        c(i, j, k) = c(i, j, k) &
            - dt * ((west(i + 1, j) - west(i, j)) + (south(i, j + 1) - south(i, j)))
      end do
    end do
  end subroutine

  subroutine mix_columns(c)
    real(wp), intent(inout) :: c(lo(1):, lo(2):, :)
    real(wp) :: weight(0:nz), part(0:nz), below, above, pivot, x
    integer :: i, j, k

    weight(0) = 0
    part(0) = 0
    do j = first(2), last(2)
      do i = first(1), last(1)
        do k = 1, nz
          below = merge(kappa, 0.0_wp, k > 1)
          above = merge(kappa, 0.0_wp, k < nz)
          pivot = ((1 + below) + above) - below * weight(k - 1)
          weight(k) = above / pivot
          part(k) = (c(i, j, k) + below * part(k - 1)) / pivot
        end do
        x = 0
        do k = nz, 1, -1
          x = part(k) + weight(k) * x
          c(i, j, k) = x
        end do
      end do
    end do
  end subroutine

  subroutine smooth(c)
    real(wp), intent(inout) :: c(lo(1):, lo(2):, :)
    real(wp) :: c0(lo(1):hi(1), lo(2):hi(2)), around
    integer :: i, j, k

    do k = 1, nz
      c0 = c(:, :, k)
      do j = first(2), last(2)
        do i = first(1), last(1)
          around = (c0(i + 1, j) + c0(i - 1, j)) + (c0(i, j + 1) + c0(i, j - 1))
          c(i, j, k) = c0(i, j) + nu * (around - 4 * c0(i, j))
        end do
      end do
    end do
  end subroutine
