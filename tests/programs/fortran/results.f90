! Scalars that one iteration of a `do concurrent` sets. It must print what a serial build prints.
module cases
  implicit none
  integer, parameter :: n = 100
contains
  subroutine copied_by_a_clause(a)
    real :: a(n), b(n)
    integer :: i, at
    at = 0
    b = 0
    !$acc parallel loop copy(at)
    do concurrent (i = 1:n)
      if (a(i) > 0) then
        at = i
        b(at) = a(at)
      end if
    end do
    print *, 'copied by a clause', at, sum(b)
  end subroutine

  subroutine read_by_its_own_iteration(a)
    real :: a(10,10), peak
    integer :: i, j, at
    at = 0
    peak = 0
    do concurrent (i = 1:10, j = 1:10)
      if (a(i,j) > 0) then
        at = i
        peak = a(at,j)
      end if
    end do
    print *, 'read by its own iteration', at, peak
  end subroutine

  subroutine set_under_a_mask(a)
    real :: a(n)
    integer :: i, at
    at = 0
    do concurrent (i = 1:n, a(i) > 0)
      at = i
    end do
    print *, 'set under a mask', at
  end subroutine

  subroutine set_after_a_cycle(a)
    real :: a(n)
    integer :: i, at
    at = 0
    do concurrent (i = 1:n)  ! skips the zeros
      if (a(i) == 0) cycle
      at = i
    end do
    print *, 'set after a cycle', at
  end subroutine

  pure subroutine set_twice(x, twice)
    real, intent(in) :: x
    real, intent(out) :: twice
    twice = 2*x
  end subroutine

  subroutine set_by_a_call(a)
    real :: a(n), peak
    integer :: i
    peak = 0
    do concurrent (i = 1:n)
      if (i == 37) call set_twice(a(i), peak)
    end do
    print *, 'set by a call', peak
  end subroutine

  subroutine set_in_an_associate(a)
    real :: a(n)
    logical :: is_found
    integer :: i
    is_found = .false.
    do concurrent (i = 1:n)
      associate (x => a(i))
        if (x > 0) is_found = .true.
      end associate
    end do
    print *, 'set in an associate', is_found
  end subroutine

  ! This one is no result, so the iterations must not share it.
  subroutine set_in_every_branch_and_never_read(a)
    real :: a(n), b(n)
    integer :: i, regime
    do concurrent (i = 1:n)
      if (a(i) > 0) then
        regime = 1
        b(i) = 0
      else
        regime = 2
        b(i) = 1
      end if
    end do
    print *, 'set in every branch and never read', sum(b)
  end subroutine
end module

program results
  use cases
  implicit none
  real :: a(n)
  a = 0
  a(37) = 5
  call copied_by_a_clause(a)
  call read_by_its_own_iteration(a)
  call set_under_a_mask(a)
  call set_after_a_cycle(a)
  call set_by_a_call(a)
  call set_in_an_associate(a)
  call set_in_every_branch_and_never_read(a)
end program
