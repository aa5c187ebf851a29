! A thread's copy of an optional argument is absent for its callees whenever the argument is.
module stepping
contains
  subroutine advance(x, last)
    !$acc routine seq
    real :: x
    real, optional :: last
    x = x + 1
    if (present(last)) then
      if (x == 0) last = x
      x = x + 10
    end if
  end subroutine

  subroutine split(x, part)
    !$acc routine seq
    real :: x
    real, optional, intent(out) :: part
    x = x + 2
    if (present(part)) then
      part = x / 2
      x = x + part
    end if
  end subroutine

  subroutine fill(x, work)
    !$acc routine seq
    real :: x
    real, optional :: work(:)
    x = x + 3
    if (present(work)) then
      work = x
      x = sum(work)
    end if
  end subroutine

  subroutine step(a, last, part, pair, work)
    real :: a(:)
    real, optional :: last, part, pair(2), work(:)
    !$acc parallel loop
    do i = 1, size(a)
      call advance(a(i), last)
    end do
    !$acc parallel loop private(part, pair, work)
    do i = 1, size(a)
      call split(a(i), part)
      call fill(a(i), pair)
      call fill(a(i), work)
    end do
    !$acc parallel loop firstprivate(last, work)
    do i = 1, size(a)
      call advance(a(i), last)
      if (i == 1) call fill(a(i), work)
    end do
        !$acc serial
    if (present(part)) part = 4
    call split(a(2), part)
    !$acc end serial
    !$acc parallel loop
    do i = 1, size(a)
      if (present(part)) then
        part = a(i)
        a(i) = a(i) + part
      end if
    end do
!$acc parallel loop
    do i = 1, size(a)
      if (present(last)) then
        if (a(i) == 0) last = 1
      end if
    end do
    print *, a(1:2), a(size(a))
  end subroutine
end module

use stepping
real :: a(300) = 1, last = 0, part = 0, pair(2) = 0, work(3) = 0
call step(a)
call step(a, last, part, pair, work)
call step(a, part=part, work=work)
end
