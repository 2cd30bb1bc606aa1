! Two files whose functions have one name are linked into one program.
program namesakes
  use, intrinsic :: iso_c_binding, only: c_int32_t
  use which_stencils, only: which
  use other_stencils, only: other => which
  implicit none

  integer(c_int32_t) :: one, two

  call which(one)
  call other(two)
  if (one /= 1 .or. two /= 2) error stop 'a wrapper ran the other file'
end program
