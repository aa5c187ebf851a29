! A pointer component that was never given a target, and that the region names but does not use.
module objects
  type model
    real, pointer :: extra(:, :), values(:)
  end type
contains
  subroutine soil_stack(factor)
    integer(8), volatile :: junk(400)
    integer(8) :: factor
    junk = [(factor * i, i = 1, 400)]
  end subroutine

  subroutine step(has_extra)
    logical :: has_extra
    type(model) :: own
    real :: a(10)
    allocate(own%values(10), source=3.0)
    if (has_extra) allocate(own%extra(10, 10), source=1.0)
    !$acc parallel loop
    do i = 1, 10
      a(i) = own%values(i)
      if (has_extra) a(i) = a(i) + own%extra(i, 1)
    end do
    print *, a(1)
  end subroutine
end module

use objects
integer(8) :: factors(3) = [1234567_8, 3_8, 140000000000_8]
do n = 1, 3
  call soil_stack(factors(n))
  call step(.false.)
end do
call step(.true.)
end
