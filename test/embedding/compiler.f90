! Tests compiling from Fortran at run time.
program compiler
  use halocline
  use halocline_compiler
  implicit none

  type(hc_module) :: module
  type(hc_call) :: square
  character(200) :: message
  integer :: stat, answer

  call hc_compile(module, 'func.func @square(%n: i32) -> i32 {' // &
                  '%s = arith.muli %n, %n : i32 return %s : i32 }', 'x86-64')
  call module%save('square.hcm')
  call module%load('square.hcm')
  call square%create(module, 'square')
  call module%release()
  call square%set(1, 12)
  call square%run()
  call square%get(2, answer)
  call square%release()
  if (answer /= 144) error stop 'the square of 12'

  call hc_compile(module, 'func.func @twice(%n: i32) -> i32 {' // &
                  '%s = arith.addi %n, %n : i32 return %s : i32 }', tune=.true.)
  call square%create(module, 'twice')
  call square%set(1, 21)
  call square%run()
  call square%get(2, answer)
  call square%release()
  if (answer /= 42) error stop 'a tuned call'

  call hc_compile(module, 'func.func @broken(', stat=stat, errmsg=message)
  if (stat /= HC_ERROR_COMPILE .or. index(message, ':1:') == 0) error stop message

  call hc_compile(module, 'func.func @f() attributes {stencil.maths} {return}')
  call module%release()
end program
