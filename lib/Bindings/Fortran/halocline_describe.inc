! The body of hc_array for an array `a` of any one type, whose code is `code`.
    integer(default_int), intent(in), optional :: device
    type(hc_array) :: array
    integer(c_int64_t) :: extents(4), first(4), next(4)
    logical :: is_dense

    array%type = code
    array%rank = c_number(rank(a))
    if (present(device)) array%device = c_number(device)
    if (rank(a) > 4) return
    extents = 0
    extents(:rank(a)) = shape(a, kind=c_int64_t)
    array%extents = extents(:3)
    array%fourth_extent = extents(4)
    array%strides = storage_size(a) / 8
    array%fourth_stride = storage_size(a) / 8
    ! An empty array has no element to take an address from. An assumed-size
    ! one has the extent -1, which the library refuses.
    if (any(extents(:rank(a)) < 1)) return

    first = 1
    first(:rank(a)) = lbound(a, kind=c_int64_t)
    next = first + merge(1, 0, extents > 1)
    is_dense = .true.
    select rank (a)
    rank (0)
      array%data = c_loc(a)
    rank (1)
      is_dense = lacks_gaps(a)
      call measure(array, c_loc(a(first(1))), [c_loc(a(next(1)))])
    rank (2)
      is_dense = lacks_gaps(a(:, first(2)))
      call measure(array, c_loc(a(first(1), first(2))), &
                   [c_loc(a(next(1), first(2))), c_loc(a(first(1), next(2)))])
    rank (3)
      is_dense = lacks_gaps(a(:, first(2), first(3)))
      call measure(array, c_loc(a(first(1), first(2), first(3))), &
                   [c_loc(a(next(1), first(2), first(3))), &
                    c_loc(a(first(1), next(2), first(3))), &
                    c_loc(a(first(1), first(2), next(3)))])
    rank (4)
      is_dense = lacks_gaps(a(:, first(2), first(3), first(4)))
      call measure(array, c_loc(a(first(1), first(2), first(3), first(4))), &
                   [c_loc(a(next(1), first(2), first(3), first(4))), &
                    c_loc(a(first(1), next(2), first(3), first(4))), &
                    c_loc(a(first(1), first(2), next(3), first(4))), &
                    c_loc(a(first(1), first(2), first(3), next(4)))])
    end select
    ! A row of one element has no stride to measure, but set_within must know of gaps.
    if (extents(1) == 1 .and. .not. is_dense) array%strides(1) = 0
