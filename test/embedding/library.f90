! Tests the wrappers of a library from Python, with any default kinds.
program library
  use, intrinsic :: iso_c_binding
  use halocline
  use sample_stencils
  implicit none

  character(600) :: message
  integer :: stat

  call one_name_serves_both_kinds()
  call wider_halos_are_left_alone()
  call narrower_halos_are_refused()
  call components_are_refused_in_a_single_row()
  call faces_outnumber_cells_and_tables_stay_whole()
  call masks_are_of_either_kind()
  call masks_are_written()
  call strides_are_refused_with_a_remedy()
  call the_bindings_take_default_integers()

contains

  subroutine expect(holds, what)
    logical, intent(in) :: holds
    character(*), intent(in) :: what
    if (.not. holds) error stop what
  end subroutine

  subroutine expect_refusal(part)
    character(*), intent(in) :: part
    call expect(stat == HC_ERROR_ARGUMENT .and. index(message, part) > 0, &
                part // ' is not in: ' // trim(message))
  end subroutine

  subroutine one_name_serves_both_kinds()
    real(c_float) :: single(3, 3), c4(3, 3), k4_cotangent, c4_cotangent(3, 3)
    real(c_double) :: double(3, 3), c8(3, 3), slope(3, 3)

    c4 = 0.1_c_float
    c8 = 0.1_c_double
    call smooth(single, c4, 3.0_c_float)
    call smooth(double, c8, 3.0_c_double)
    call expect(single(2, 2) == 3 * (c4(1, 2) + c4(2, 3)), 'single precision')
    call expect(double(2, 2) == 3 * (c8(1, 2) + c8(2, 3)), 'double precision')
    call smooth_float64(double, c8, 1.0_c_double)
    call expect(double(2, 2) == 2 * c8(1, 2), 'a specific name')

    block
      real(c_float) :: seed(3, 3)
      seed = 1
      c4_cotangent = 0
      call smooth_adjoint(single, c4, 3.0_c_float, seed, c4_cotangent, k4_cotangent, &
                          0_c_int64_t)
    end block
    call expect(c4_cotangent(1, 2) == 3 .and. sum(c4_cotangent) == 6 .and. &
                k4_cotangent == 2 * c4(1, 2), 'the adjoint')
    slope = 0
    call smooth_tangent(double, c8, 3.0_c_double, slope, c8, 0.0_c_double, stat, message)
    call expect(stat == HC_OK .and. slope(2, 2) == double(2, 2), 'the tangent')
  end subroutine

  subroutine wider_halos_are_left_alone()
    real(c_double), target :: out(8:17, -3:4), expected(8:17, -3:4)
    real(c_double), allocatable, target :: c(:, :)
    real(c_double), pointer :: moved(:, :)

    allocate (c(10:20, -2:3))
    call random_number(c)
    out = -1
    expected = -1
    expected(11:14, -1:2) = 2 * (c(10:13, -1:2) + c(11:14, 0:3))
    call smooth_within([11, -1], [14, 2], out, c, 2.0_c_double)
    call expect(all(out == expected), 'halos of several widths')
    call smooth_within([12, 0], [11, 2], out, c, 3.0_c_double)
    call expect(all(out == expected), 'an empty interior')

    ! Along y, which has no bounds here, the arrays have just the stencil's halo.
    out = -1
    call smooth_within([3], [6], out(9:, -2:3), c, 2.0_c_double, stat, message)
    call expect_refusal("'c' has the indices 10 to 20 along x, but needs 2 to 7")
    moved(3:, 1:) => c
    call smooth_within([4], [7], out(:, -2:3), moved, 2.0_c_double)
    call expect(all(out == expected), 'bounds along x alone')
  end subroutine

  subroutine narrower_halos_are_refused()
    type :: cell
      real(c_double) :: t, s
    end type
    real(c_double), target :: out(0:5, 0:5), low(1:5, 0:5), high(0:5, 0:4)
    type(cell), target :: cells(0:5, 0:5)

    out = -1
    low = 1
    high = 1
    cells = cell(1, 2)
    call smooth_within([1, 1], [4, 4], out, low, 2.0_c_double, stat, message)
    call expect_refusal("'c' has the indices 1 to 5 along x, but needs 0 to 5")
    call expect_refusal('library.py:')
    call smooth_within([1, 1], [4, 4], out, high, 2.0_c_double, stat, message)
    call expect_refusal('along y, but needs 0 to 5: the cells 1 to 4 and halos of 1')
    call smooth_within([1, 1], [4], out, high, 2.0_c_double, stat, message)
    call expect_refusal('a low and a high bound along each of 1 to 3 axes')
    call smooth_within([3, 1], [1, 3], out, high, 2.0_c_double, stat, message)
    call expect_refusal('starts at 3, but its last cell is 1')
    call smooth_within([2, 2], [3, 3], out, cells%s, 2.0_c_double, stat, message)
    call expect_refusal('has a stride of 16 bytes')
    call expect(all(out == -1), 'a refusal stores nothing')
  end subroutine

  subroutine components_are_refused_in_a_single_row()
    type :: cell
      real(c_double) :: t, s
    end type
    type(cell), target :: wide(3, 2), narrow(1, 2)
    real(c_double), target :: plain(3, 2)
    type(hc_call) :: bound

    wide = cell(1, 2)
    narrow = cell(1, 2)
    call twice_within([2, 1], [2, 2], wide%s, stat, message)
    call expect_refusal("'c' has gaps along x")
    call twice_within([1, 1], [1, 2], narrow%s, stat, message)
    call expect_refusal("'c' has gaps along x")
    call twice_call(bound)
    call bound%set(1, hc_array(narrow%s))
    call bound%run()
    call expect(all(wide%t == 1) .and. all(narrow%t == 1) .and. all(narrow%s == 4), &
                'a component without bounds')
    plain = 1
    call twice_within([2, 1], [2, 2], plain)
    call twice_within([1, 1], [1, 2], plain(3:3, :))
    call expect(all(plain(1, :) == 1) .and. all(plain(2:, :) == 2), 'one row')
  end subroutine

  subroutine faces_outnumber_cells_and_tables_stay_whole()
    real(c_double), target :: u(-1:6)
    real(c_double) :: total

    u = 0
    call faces_within([2], [4], u, [5.0_c_double, 7.0_c_double], total)
    call expect(all(u == [0, 0, 0, 5, 7, 7, 7, 0]) .and. total == 26, 'the faces')
    call faces_within([2], [6], u, [5.0_c_double], total, stat, message)
    call expect_refusal('the cells 2 to 6, the face after them, and halos of 0')
  end subroutine

  subroutine masks_are_of_either_kind()
    real(c_double), target :: c(0:4, 0:3), row(0:4)
    logical, target :: wet(-1:5, 0:3), flags(-1:4)
    logical(c_bool) :: bytes(0:4, 0:3)

    wet = .false.
    wet(2, 1) = .true.
    bytes = wet(0:4, :)
    c = 1
    call keep(c, bytes)
    call expect(sum(c(1:3, 1:2)) == 1 .and. c(2, 1) == 1, "a mask of C's kind")
    c = 2
    call keep(c, wet(0:4, :))
    call expect(sum(c(1:3, 1:2)) == 2 .and. c(2, 1) == 2, 'a default mask')
    c = 3
    call keep_within([1, 1], [3, 2], c, wet)
    call expect(sum(c(1:3, 1:2)) == 3 .and. c(2, 1) == 3, 'a mask with bounds')

    ! This entry takes any stride, so it reads a default mask where it lies.
    flags = [.false., .false., .true., .false., .true., .false.]
    row = 1
    call keep_within([1], [3], row, flags)
    call expect(all(row == [1, 1, 0, 1, 1]), 'a mask in place')
    call keep(row, flags(4:0:-1) .and. .true.)
    call expect(all(row == [0, 1, 0, 1, 0]), 'an expression as a mask')
  end subroutine

  subroutine masks_are_written()
    real(c_double), target :: c(4) = [1, 3, 2, 4]
    logical, target :: high(0:5)
    logical :: found

    high = .true.
    call mark_within([1], [4], high, c, .true., found)
    call expect(found .and. all(high .eqv. [.true., c > 2, .true.]), 'a written mask')
    call mark(high(1:4), c, .false., found)
    call expect(.not. found .and. count(high) == 2, 'a mask of no dimensions')
    high = .true.
    call mark(high, c, .false., found, stat, message)
    call expect(stat == HC_ERROR_ARGUMENT .and. all(high), 'a refusal keeps the mask')
  end subroutine

  subroutine strides_are_refused_with_a_remedy()
    real(c_double) :: out(3, 3), c(6, 3)

    c = 1
    call smooth(out, c(::2, :), 1.0_c_double, stat, message)
    call expect_refusal('pass a contiguous copy, or compile for any strides, with ' // &
                        'hc.FieldType(order="A")')
  end subroutine

  subroutine the_bindings_take_default_integers()
    real(c_double), target :: row(3), copy(3)
    logical, target :: flags(3) = [.true., .false., .true.]
    type(hc_call) :: bound
    type(hc_memory) :: memory
    type(hc_module) :: nothing
    type(hc_decomposition) :: shares

    row = 1
    call keep_1d_call(bound)
    call bound%set_threads(1)
    call bound%set_device(-1)
    call bound%set(1, hc_array(row, HC_CPU))
    call bound%set(2, hc_array(flags))
    call bound%run()
    call memory%create(HC_CPU, c_sizeof(row))
    call hc_copy(hc_array(memory%data(), HC_FLOAT64, shape(row), HC_CPU), hc_array(row))
    call hc_copy(hc_array(copy), hc_array(memory%data(), HC_FLOAT64, [3], HC_CPU))
    call memory%release()
    call expect(all(copy == [1, 0, 1]) .and. nothing%device() == -1, 'the bindings')
    call bound%set_threads(huge(0), stat, message)
    call expect_refusal('the number of threads')
    call mark_call(bound)
    call bound%set(1, hc_array(flags), stat, message)
    call expect_refusal('read-only')
    call shares%create(0_c_int32_t, [1, 1], [1, 1], stat, message)
    call expect(stat /= HC_OK .and. index(message, 'MPI') > 0, message)
    call sample_decompose(shares, stat, message)
    call expect_refusal('decomposition')
  end subroutine

end program
