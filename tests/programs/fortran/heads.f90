! Each construct's head calls a function whose `contiguous` dummy must be the array that is present.
module counting
contains
  integer function positives(a)
    real, contiguous :: a(:)
    integer :: total
    total = 0
    !$acc parallel loop present(a) reduction(+:total)
    do i = 1, size(a)
      if (a(i) > 0) total = total + 1
    end do
    positives = total
  end function

  subroutine use_in_heads(a, wanted)
    real :: a(:)
    integer :: wanted
    choice: if (wanted == 0) then
      print *, 'none wanted'
    else if (positives(a) == wanted) then choice
      if (wanted > 0) exit choice
      print *, 'not reached'
    else if (wanted == 1) then choice
      print *, 'one wanted'
    else if (positives(a) > wanted) then
      print *, 'more than wanted'
    else choice
      print *, 'fewer than wanted'
    end if choice
    select case (positives(a) - wanted)
    case (0)
      print *, 'as many'
    case default
      print *, 'not as many'
    end select
    !GCC$ unroll 2
    do k = positives(a), 2 * positives(a), positives(a) - 1
      print *, k
    end do
    associate (half => positives(a) / 2.0, first => a(1))
      print *, half, first
    end associate
  end subroutine
end module

use counting
real :: values(6) = [1, -2, 3, 4, -5, 6]
!$acc data copyin(values)
do n = 0, 5
  call use_in_heads(values, n)
end do
!$acc end data
end
