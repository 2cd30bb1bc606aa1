! Compiling at run time, which needs libhalocline and not its runtime alone.
module halocline_compiler
  use halocline, only: hc_module
  use halocline_c
  implicit none
  private
  public :: hc_compile

  type, bind(c) :: compile_options
    integer(c_size_t) :: struct_size = 24
    type(c_ptr) :: target = c_null_ptr, source_name = c_null_ptr
  end type

  interface
    integer(c_int32_t) function compile(text, options, module) &
        bind(c, name='hc_compile')
      import
      character(kind=c_char), intent(in) :: text(*)
      type(compile_options), intent(in) :: options
      type(c_ptr), intent(inout) :: module
    end function
  end interface

contains

  ! The target is 'cpu', the default, 'cuda', or a processor's name.
  subroutine hc_compile(module, text, target, stat, errmsg)
    type(hc_module), intent(inout) :: module
    character(*), intent(in) :: text
    character(*), intent(in), optional :: target
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    character(:, kind=c_char), allocatable, target :: name
    type(compile_options) :: options

    if (present(target)) then
      name = c_string(target)
      options%target = c_loc(name)
    end if
    call module%release()
    call report(compile(text // c_null_char, options, module%handle), &
                stat, errmsg)
  end subroutine

end module
