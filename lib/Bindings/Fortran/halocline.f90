! Halocline's runtime for Fortran 2018.
!
! Positions in a signature count from 1, and results follow the arguments. stat
! and errmsg work as in ALLOCATE. An array is never copied, so it needs the
! TARGET attribute and must outlive the runs that use it.
module halocline
  use, intrinsic :: iso_fortran_env, only: error_unit
  use halocline_c
  implicit none
  private

  public :: HC_OK, HC_ERROR_COMPILE, HC_ERROR_ARGUMENT, HC_ERROR_MODULE, &
      HC_ERROR_DEVICE, HC_ERROR_MEMORY, HC_ERROR_IO, HC_ERROR_INTERRUPTED, &
      HC_ERROR_NOT_FINITE, HC_ERROR_NO_DERIVATIVE
  public :: HC_FLOAT32, HC_FLOAT64, HC_INT32, HC_INT64, HC_BOOL
  public :: HC_CPU, HC_CUDA, HC_OPENCL
  public :: HC_INT8, HC_INT16, HC_UINT8
  public :: hc_array, hc_copy, hc_failed, hc_unsigned

  ! hc_array(a[, device]) describes an array or a section, halos included, and
  ! hc_array(address, type, extents, device) the dense array at an address.
  ! hc_unsigned(hc_array(a)) has an array of 8-bit integers read as 0 to 255.
  interface hc_array
    module procedure describe_float32, describe_float64, describe_int32, &
        describe_int64, describe_bool, describe_int8, describe_int16, &
        describe_logical, describe_address
  end interface

  ! Each handle is the pointer of halocline.h. Assignment does not duplicate
  ! what it points to, so release it once.
  type, public :: hc_module
    type(c_ptr) :: handle = c_null_ptr
  contains
    procedure :: load, save
    procedure :: device => module_device
    procedure :: release => release_module
  end type

  type, public :: hc_decomposition
    type(c_ptr) :: handle = c_null_ptr
  contains
    procedure, private :: create_from_int32, create_from_int64
    generic :: create => create_from_int32, create_from_int64
    procedure :: release => release_decomposition
  end type

  type, public :: hc_call
    type(c_ptr) :: handle = c_null_ptr
    logical, private :: owned = .false.
  contains
    procedure :: create => create_call
    procedure :: release => release_call
    procedure :: embedded, set_threads, set_device, set_stream, run
    procedure :: set_decomposition, set_within
    procedure, private :: set_array, set_float32, set_float64, set_int32, &
        set_int64, set_logical
    generic :: set => set_array, set_float32, set_float64, set_int32, &
        set_int64, set_logical
    procedure, private :: get_float32, get_float64, get_int32, get_int64, &
        get_logical
    generic :: get => get_float32, get_float64, get_int32, get_int64, &
        get_logical
  end type

  type, public :: hc_memory
    type(c_ptr) :: handle = c_null_ptr
  contains
    procedure :: create => create_memory
    procedure :: data => memory_data
    procedure :: release => release_memory
  end type

contains

  ! Without BIND(C), gfortran 12 copies an array of components, and misplaces
  ! a pointer whose lower bounds are not 1.
  function describe_float32(a, device) result(array) bind(c, name='')
    real(c_float), target :: a(..)
    integer, parameter :: code = HC_FLOAT32
    include 'halocline_describe.inc'
  end function

  function describe_float64(a, device) result(array) bind(c, name='')
    real(c_double), target :: a(..)
    integer, parameter :: code = HC_FLOAT64
    include 'halocline_describe.inc'
  end function

  function describe_int32(a, device) result(array) bind(c, name='')
    integer(c_int32_t), target :: a(..)
    integer, parameter :: code = HC_INT32
    include 'halocline_describe.inc'
  end function

  function describe_int64(a, device) result(array) bind(c, name='')
    integer(c_int64_t), target :: a(..)
    integer, parameter :: code = HC_INT64
    include 'halocline_describe.inc'
  end function

  function describe_bool(a, device) result(array) bind(c, name='')
    logical(c_bool), target :: a(..)
    integer, parameter :: code = HC_BOOL
    include 'halocline_describe.inc'
  end function

  function describe_int8(a, device) result(array) bind(c, name='')
    integer(c_int8_t), target :: a(..)
    integer, parameter :: code = HC_INT8
    include 'halocline_describe.inc'
  end function

  function describe_int16(a, device) result(array) bind(c, name='')
    integer(c_int16_t), target :: a(..)
    integer, parameter :: code = HC_INT16
    include 'halocline_describe.inc'
  end function

  ! The lowest byte of each default logical, which may only be read: a store
  ! would leave the other bytes as they were. BIND(C) allows no such dummy, so
  ! CONTIGUOUS keeps out the arrays of components.
  function describe_logical(a, device) result(array)
    logical, pointer, contiguous, intent(in) :: a(..)
    integer, intent(in), optional :: device
    type(hc_array) :: array
    integer, parameter :: bytes = storage_size(.true.) / 8

    array = describe_address(c_null_ptr, HC_BOOL, shape(a), HC_CPU)
    if (size(a) > 0) array%data = address_of(a)
    if (present(device)) array%device = c_number(device)
    array%strides = bytes * array%strides
    array%fourth_stride = bytes * array%fourth_stride
    array%read_only = 1
  end function

  type(c_ptr) function address_of(a)
    logical, target, contiguous :: a(..)
    address_of = c_loc(a)
  end function

  function hc_unsigned(signed) result(array)
    type(hc_array), intent(in) :: signed
    type(hc_array) :: array

    array = signed
    if (array%type == HC_INT8) array%type = HC_UINT8
  end function

  ! A dense array at an address, with its first subscript fastest. With
  ! INTENT(IN), gfortran would assume that nothing is ever written there.
  function describe_address(data, type, extents, device) result(array)
    type(c_ptr), value :: data
    integer, intent(in) :: type, extents(:), device
    type(hc_array) :: array
    integer(c_int64_t) :: stride
    integer :: i

    array%data = data
    array%type = c_number(type)
    array%device = c_number(device)
    array%rank = c_number(size(extents))
    stride = 4
    if (type == HC_FLOAT64 .or. type == HC_INT64) stride = 8
    if (type >= HC_BOOL) stride = merge(2, 1, type == HC_INT16)
    do i = 1, min(size(extents), 3)
      array%extents(i) = extents(i)
      array%strides(i) = stride
      stride = stride * extents(i)
    end do
    if (size(extents) < 4) return
    array%fourth_extent = extents(4)
    array%fourth_stride = stride
  end function

  ! Finds strides from the addresses of the first element and its neighbours.
  subroutine measure(array, first, neighbours)
    type(hc_array), intent(inout) :: array
    type(c_ptr), intent(in) :: first, neighbours(:)
    integer(c_int64_t) :: stride
    integer :: i

    array%data = first
    do i = 1, size(neighbours)
      stride = transfer(neighbours(i), 0_c_intptr_t) - &
          transfer(first, 0_c_intptr_t)
      if (i > 3) then
        if (array%fourth_extent > 1) array%fourth_stride = stride
      else if (array%extents(i) > 1) then
        array%strides(i) = stride
      end if
    end do
  end subroutine

  ! Inside SELECT RANK, gfortran 12 takes any row to be contiguous without looking.
  logical function lacks_gaps(row)
    type(*), intent(in) :: row(:)
    lacks_gaps = is_contiguous(row)
  end function

  ! Whether an optional stat is present and tells of a failure.
  logical function hc_failed(stat)
    integer, intent(in), optional :: stat
    hc_failed = .false.
    if (present(stat)) hc_failed = stat /= HC_OK
  end function

  ! Copies between arrays of one type and shape, on any devices.
  subroutine hc_copy(to, from, stat, errmsg)
    type(hc_array), intent(in) :: to, from
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call report(hc_array_copy(to, from, c_null_ptr), stat, errmsg)
  end subroutine

  subroutine load(self, path, stat, errmsg)
    class(hc_module), intent(inout) :: self
    character(*), intent(in) :: path
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call self%release()
    call report(hc_module_load(c_string(path), self%handle), stat, errmsg)
  end subroutine

  subroutine save(self, path, stat, errmsg)
    class(hc_module), intent(in) :: self
    character(*), intent(in) :: path
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call report(hc_module_save(self%handle, c_string(path)), stat, errmsg)
  end subroutine

  ! HC_CPU, HC_CUDA or HC_OPENCL, or -1 if nothing is loaded.
  integer function module_device(self) result(device)
    class(hc_module), intent(in) :: self
    integer(c_int32_t) :: code
    if (hc_module_device(self%handle, code) /= HC_OK) code = -1
    device = code
  end function

  subroutine release_module(self)
    class(hc_module), intent(inout) :: self
    call hc_module_release(self%handle)
    self%handle = c_null_ptr
  end subroutine

  subroutine create_call(self, module, entry, stat, errmsg)
    class(hc_call), intent(inout) :: self
    type(hc_module), intent(in) :: module
    character(*), intent(in) :: entry
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call self%release()
    self%owned = .true.
    call report(hc_call_create(module%handle, c_string(entry), self%handle), &
                stat, errmsg)
  end subroutine

  ! For the wrappers that stencil-opt generates.
  subroutine embedded(self, module, entry, stat, errmsg)
    class(hc_call), intent(inout) :: self
    type(c_ptr), intent(in) :: module
    character(*), intent(in) :: entry
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call self%release()
    self%owned = .false.
    call report(hc_embedded_call(module, c_string(entry), self%handle), &
                stat, errmsg)
  end subroutine

  subroutine release_call(self)
    class(hc_call), intent(inout) :: self
    if (self%owned) call hc_call_release(self%handle)
    self%handle = c_null_ptr
  end subroutine

  subroutine set_array(self, position, array, stat, errmsg)
    class(hc_call), intent(in) :: self
    integer, intent(in) :: position
    type(hc_array), intent(in) :: array
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call report(hc_call_set_array(self%handle, c_number(position - 1), array), &
                stat, errmsg)
  end subroutine

  ! Binds the cells first..last along x, y and z, or the first of those axes,
  ! with the halos that the field has. `lower` holds the array's lower bounds.
  subroutine set_within(self, position, array, lower, first, last, stat, errmsg)
    class(hc_call), intent(in) :: self
    integer, intent(in) :: position, lower(:), first(:), last(:)
    type(hc_array), intent(in) :: array
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    integer :: axes

    ! The library refuses 0 axes, and does so on every rank.
    axes = size(first)
    if (size(last) /= axes .or. size(lower) /= array%rank) axes = 0
    call report(hc_call_set_array_within(self%handle, c_number(position - 1), &
                    array, [int(lower, c_int64_t), 0_c_int64_t], &
                    c_number(axes), int(first, c_int64_t), &
                    int(last, c_int64_t) + 1), stat, errmsg)
  end subroutine

  subroutine set_float64(self, position, value, stat, errmsg)
    class(hc_call), intent(in) :: self
    integer, intent(in) :: position
    real(c_double), intent(in) :: value
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call report(hc_call_set_float(self%handle, c_number(position - 1), value), &
                stat, errmsg)
  end subroutine

  subroutine set_float32(self, position, value, stat, errmsg)
    class(hc_call), intent(in) :: self
    integer, intent(in) :: position
    real(c_float), intent(in) :: value
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call self%set(position, real(value, c_double), stat, errmsg)
  end subroutine

  subroutine set_int64(self, position, value, stat, errmsg)
    class(hc_call), intent(in) :: self
    integer, intent(in) :: position
    integer(c_int64_t), intent(in) :: value
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call report(hc_call_set_int(self%handle, c_number(position - 1), value), &
                stat, errmsg)
  end subroutine

  subroutine set_int32(self, position, value, stat, errmsg)
    class(hc_call), intent(in) :: self
    integer, intent(in) :: position
    integer(c_int32_t), intent(in) :: value
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call self%set(position, int(value, c_int64_t), stat, errmsg)
  end subroutine

  subroutine set_logical(self, position, value, stat, errmsg)
    class(hc_call), intent(in) :: self
    integer, intent(in) :: position
    logical, intent(in) :: value
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call self%set(position, merge(1, 0, value), stat, errmsg)
  end subroutine

  subroutine set_threads(self, threads, stat, errmsg)
    class(hc_call), intent(in) :: self
    integer, intent(in) :: threads
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call report(hc_call_set_threads(self%handle, c_number(threads)), &
                stat, errmsg)
  end subroutine

  subroutine set_device(self, ordinal, stat, errmsg)
    class(hc_call), intent(in) :: self
    integer, intent(in) :: ordinal
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call report(hc_call_set_device(self%handle, c_number(ordinal)), &
                stat, errmsg)
  end subroutine

  subroutine set_stream(self, stream, stat, errmsg)
    class(hc_call), intent(in) :: self
    type(c_ptr), intent(in) :: stream
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call report(hc_call_set_stream(self%handle, stream), stat, errmsg)
  end subroutine

  ! This rank of the communicator owns the cells first..last along x and y,
  ! counted from 1. With mpi_f08, pass comm%MPI_VAL. All its ranks call this.
  ! With the whole grid's cells as holes_in, some shares may have no rank.
  subroutine create_from_int64(self, comm, first, last, stat, errmsg, holes_in)
    class(hc_decomposition), intent(inout) :: self
    integer(c_int64_t), intent(in) :: comm
    integer, intent(in) :: first(2), last(2)
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    integer, intent(in), optional :: holes_in(2)
    integer(c_int64_t) :: low(2), high(2)
    call self%release()
    low = int(first, c_int64_t) - 1
    high = int(last, c_int64_t)
    if (present(holes_in)) then
      call report(hc_decomposition_create_with_holes(comm, low, high, &
                      int(holes_in, c_int64_t), self%handle), stat, errmsg)
    else
      call report(hc_decomposition_create(comm, low, high, self%handle), &
                  stat, errmsg)
    end if
  end subroutine

  ! MPI's handles keep the kind that it was built with, whatever the default is.
  subroutine create_from_int32(self, comm, first, last, stat, errmsg, holes_in)
    class(hc_decomposition), intent(inout) :: self
    integer(c_int32_t), intent(in) :: comm
    integer, intent(in) :: first(2), last(2)
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    integer, intent(in), optional :: holes_in(2)
    call self%create(int(comm, c_int64_t), first, last, stat, errmsg, holes_in)
  end subroutine

  subroutine release_decomposition(self)
    class(hc_decomposition), intent(inout) :: self
    call hc_decomposition_release(self%handle)
    self%handle = c_null_ptr
  end subroutine

  subroutine set_decomposition(self, decomposition, stat, errmsg)
    class(hc_call), intent(in) :: self
    type(hc_decomposition), intent(in) :: decomposition
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call report(hc_call_set_decomposition(self%handle, decomposition%handle), &
                stat, errmsg)
  end subroutine

  ! The warnings of a debugged run go to the error unit.
  subroutine run(self, stat, errmsg)
    class(hc_call), intent(in) :: self
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_ptr) :: warnings
    character(kind=c_char), pointer :: letters(:)

    call report(hc_call_run(self%handle), stat, errmsg)
    warnings = c_null_ptr
    if (.not. c_associated(self%handle)) return
    if (hc_call_get_warnings(self%handle, warnings) /= HC_OK) return
    call c_f_pointer(warnings, letters, [strlen(warnings)])
    if (size(letters) > 0) write (error_unit, '(*(a))', advance='no') letters
  end subroutine

  subroutine get_float64(self, position, value, stat, errmsg)
    class(hc_call), intent(in) :: self
    integer, intent(in) :: position
    real(c_double), intent(inout) :: value
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call report(hc_call_get_float(self%handle, c_number(position - 1), value), &
                stat, errmsg)
  end subroutine

  subroutine get_int64(self, position, value, stat, errmsg)
    class(hc_call), intent(in) :: self
    integer, intent(in) :: position
    integer(c_int64_t), intent(inout) :: value
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call report(hc_call_get_int(self%handle, c_number(position - 1), value), &
                stat, errmsg)
  end subroutine

  subroutine get_float32(self, position, value, stat, errmsg)
    class(hc_call), intent(in) :: self
    integer, intent(in) :: position
    real(c_float), intent(inout) :: value
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    real(c_double) :: wide
    call self%get(position, wide, stat, errmsg)
    if (.not. hc_failed(stat)) value = real(wide, c_float)
  end subroutine

  subroutine get_int32(self, position, value, stat, errmsg)
    class(hc_call), intent(in) :: self
    integer, intent(in) :: position
    integer(c_int32_t), intent(inout) :: value
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    integer(c_int64_t) :: wide
    call self%get(position, wide, stat, errmsg)
    if (.not. hc_failed(stat)) value = int(wide, c_int32_t)
  end subroutine

  subroutine get_logical(self, position, value, stat, errmsg)
    class(hc_call), intent(in) :: self
    integer, intent(in) :: position
    logical, intent(inout) :: value
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    integer(c_int64_t) :: wide
    call self%get(position, wide, stat, errmsg)
    if (.not. hc_failed(stat)) value = wide /= 0
  end subroutine

  ! Zeroed memory on the host or on the current GPU.
  subroutine create_memory(self, device, bytes, stat, errmsg)
    class(hc_memory), intent(inout) :: self
    integer, intent(in) :: device
    integer(c_size_t), intent(in) :: bytes
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call self%release()
    call report(hc_memory_create(c_number(device), -1_c_int32_t, bytes, &
                                 self%handle), stat, errmsg)
  end subroutine

  type(c_ptr) function memory_data(self)
    class(hc_memory), intent(in) :: self
    memory_data = hc_memory_data(self%handle)
  end function

  subroutine release_memory(self)
    class(hc_memory), intent(inout) :: self
    call hc_memory_release(self%handle)
    self%handle = c_null_ptr
  end subroutine

end module
