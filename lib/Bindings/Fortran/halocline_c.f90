! The declarations of halocline.h, for the module halocline.
module halocline_c
  use, intrinsic :: iso_c_binding
  implicit none

  integer, parameter :: HC_OK = 0, HC_ERROR_COMPILE = 1, &
      HC_ERROR_ARGUMENT = 2, HC_ERROR_MODULE = 3, HC_ERROR_DEVICE = 4, &
      HC_ERROR_MEMORY = 5, HC_ERROR_IO = 6, HC_ERROR_INTERRUPTED = 7, &
      HC_ERROR_NOT_FINITE = 8, HC_ERROR_NO_DERIVATIVE = 9
  integer, parameter :: HC_FLOAT32 = 1, HC_FLOAT64 = 2, HC_INT32 = 3, &
      HC_INT64 = 4, HC_BOOL = 5, HC_INT8 = 6, HC_INT16 = 7, HC_UINT8 = 8
  integer, parameter :: HC_CPU = 0, HC_CUDA = 1, HC_OPENCL = 2

  ! The default integer's kind, which a flag of the compiler may have widened.
  integer, parameter :: default_int = &
      merge(c_int64_t, c_int32_t, kind(0) == c_int64_t)

  type, bind(c) :: hc_array
    integer(c_size_t) :: struct_size = 96
    type(c_ptr) :: data = c_null_ptr
    integer(c_int32_t) :: type = 0, device = HC_CPU, read_only = 0, rank = 0
    integer(c_int64_t) :: extents(3) = 0, strides(3) = 0
    integer(c_int64_t) :: fourth_extent = 0, fourth_stride = 0
  end type

  interface
    type(c_ptr) function hc_last_error() bind(c)
      import
    end function

    integer(c_size_t) function strlen(text) bind(c)
      import
      type(c_ptr), value :: text
    end function

    integer(c_int32_t) function hc_module_load(path, module) bind(c)
      import
      character(kind=c_char), intent(in) :: path(*)
      type(c_ptr), intent(inout) :: module
    end function

    integer(c_int32_t) function hc_module_save(module, path) bind(c)
      import
      type(c_ptr), value :: module
      character(kind=c_char), intent(in) :: path(*)
    end function

    integer(c_int32_t) function hc_module_device(module, device) bind(c)
      import
      type(c_ptr), value :: module
      integer(c_int32_t), intent(inout) :: device
    end function

    subroutine hc_module_release(module) bind(c)
      import
      type(c_ptr), value :: module
    end subroutine

    integer(c_int32_t) function hc_call_create(module, entry, call) bind(c)
      import
      type(c_ptr), value :: module
      character(kind=c_char), intent(in) :: entry(*)
      type(c_ptr), intent(inout) :: call
    end function

    integer(c_int32_t) function hc_embedded_call(embedded, entry, call) bind(c)
      import
      type(c_ptr), value :: embedded
      character(kind=c_char), intent(in) :: entry(*)
      type(c_ptr), intent(inout) :: call
    end function

    subroutine hc_call_release(call) bind(c)
      import
      type(c_ptr), value :: call
    end subroutine

    integer(c_int32_t) function hc_call_set_array(call, index, array) bind(c)
      import
      type(c_ptr), value :: call
      integer(c_int32_t), value :: index
      type(hc_array), intent(in) :: array
    end function

    integer(c_int32_t) function hc_call_set_array_within(call, index, array, &
        lower, axes, low, high) bind(c)
      import
      type(c_ptr), value :: call
      integer(c_int32_t), value :: index, axes
      type(hc_array), intent(in) :: array
      integer(c_int64_t), intent(in) :: lower(*), low(*), high(*)
    end function

    integer(c_int32_t) function hc_call_set_float(call, index, value) bind(c)
      import
      type(c_ptr), value :: call
      integer(c_int32_t), value :: index
      real(c_double), value :: value
    end function

    integer(c_int32_t) function hc_call_set_int(call, index, value) bind(c)
      import
      type(c_ptr), value :: call
      integer(c_int32_t), value :: index
      integer(c_int64_t), value :: value
    end function

    integer(c_int32_t) function hc_call_set_threads(call, threads) bind(c)
      import
      type(c_ptr), value :: call
      integer(c_int32_t), value :: threads
    end function

    integer(c_int32_t) function hc_call_set_device(call, ordinal) bind(c)
      import
      type(c_ptr), value :: call
      integer(c_int32_t), value :: ordinal
    end function

    integer(c_int32_t) function hc_call_set_stream(call, stream) bind(c)
      import
      type(c_ptr), value :: call, stream
    end function

    integer(c_int32_t) function &
        hc_decomposition_create(communicator, low, high, decomposition) bind(c)
      import
      integer(c_int64_t), value :: communicator
      integer(c_int64_t), intent(in) :: low(2), high(2)
      type(c_ptr), intent(inout) :: decomposition
    end function

    integer(c_int32_t) function hc_decomposition_create_with_holes( &
        communicator, low, high, cells, decomposition) bind(c)
      import
      integer(c_int64_t), value :: communicator
      integer(c_int64_t), intent(in) :: low(2), high(2), cells(2)
      type(c_ptr), intent(inout) :: decomposition
    end function

    subroutine hc_decomposition_release(decomposition) bind(c)
      import
      type(c_ptr), value :: decomposition
    end subroutine

    integer(c_int32_t) function &
        hc_call_set_decomposition(call, decomposition) bind(c)
      import
      type(c_ptr), value :: call, decomposition
    end function

    integer(c_int32_t) function hc_call_run(call) bind(c)
      import
      type(c_ptr), value :: call
    end function

    integer(c_int32_t) function hc_call_get_warnings(call, text) bind(c)
      import
      type(c_ptr), value :: call
      type(c_ptr), intent(inout) :: text
    end function

    integer(c_int32_t) function hc_call_get_float(call, index, value) bind(c)
      import
      type(c_ptr), value :: call
      integer(c_int32_t), value :: index
      real(c_double), intent(inout) :: value
    end function

    integer(c_int32_t) function hc_call_get_int(call, index, value) bind(c)
      import
      type(c_ptr), value :: call
      integer(c_int32_t), value :: index
      integer(c_int64_t), intent(inout) :: value
    end function

    integer(c_int32_t) function &
        hc_memory_create(device, ordinal, size, memory) bind(c)
      import
      integer(c_int32_t), value :: device, ordinal
      integer(c_size_t), value :: size
      type(c_ptr), intent(inout) :: memory
    end function

    type(c_ptr) function hc_memory_data(memory) bind(c)
      import
      type(c_ptr), value :: memory
    end function

    subroutine hc_memory_release(memory) bind(c)
      import
      type(c_ptr), value :: memory
    end subroutine

    integer(c_int32_t) function hc_array_copy(to, from, stream) bind(c)
      import
      type(hc_array), intent(in) :: to, from
      type(c_ptr), value :: stream
    end function
  end interface

contains

  ! A default integer for C. One that does not fit stays out of every range.
  pure integer(c_int32_t) function c_number(number)
    integer, intent(in) :: number
    integer, parameter :: most = huge(0_c_int32_t)
    c_number = int(max(-most, min(number, most)), c_int32_t)
  end function

  ! Text for C, without the blanks that pad a Fortran variable.
  pure function c_string(text)
    character(*), intent(in) :: text
    character(len_trim(text) + 1, kind=c_char) :: c_string
    c_string = trim(text) // c_null_char
  end function

  ! Hands a status over as ALLOCATE does: without stat, a failure stops.
  subroutine report(status, stat, errmsg)
    integer(c_int32_t), intent(in) :: status
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    character(kind=c_char), pointer :: letters(:)
    character(:), allocatable :: message

    if (present(stat)) stat = status
    if (status == HC_OK) return
    call c_f_pointer(hc_last_error(), letters, [strlen(hc_last_error())])
    message = transfer(letters, repeat(' ', size(letters)))
    if (present(errmsg)) errmsg = message
    if (.not. present(stat)) error stop 'halocline: ' // message
  end subroutine

end module
