! What the lanes of a gang share: local arrays, reduction elements and atomics.
module shared_work
  implicit none
  type shift
    real(8) :: by = 2, unused(3) = 1
  end type
  type holder
    real, allocatable :: work(:)
  end type
contains
  pure subroutine fill(t, n, k, s)
    !$acc routine vector
    integer, intent(in) :: n, k
    real(8), intent(out) :: t(n)
    type(shift), intent(in) :: s
    integer :: i
    !$acc loop vector
    do i = 1, n
      t(i) = i*k + s%by
    end do
  end subroutine

  subroutine column(k, total, calls)
    !$acc routine vector
    integer :: k, calls, i
    real(8) :: total, t(64), bins(4)
    type(shift) :: s
    logical :: found
    !$acc data present(total)
    call fill(t, 64, k, s)
    !$acc end data
    bins = 0
    found = .false.
    !$acc loop vector reduction(+:bins)
    do i = 1, 64
      bins(1 + mod(i, 4)) = bins(1 + mod(i, 4)) + t(i)
      if (i == 40) found = .true.
      !$acc atomic
      calls = calls + 1
    end do
    total = bins(2) + merge(1, 0, found)
    if (k > 5) return
    total = total + wide(k)
  end subroutine

  ! Too large for shared memory.
  real(8) function wide(k)
    !$acc routine vector
    integer :: k
    real(8) :: t(2000)
    call fill(t, 2000, k, shift())
    wide = t(1999)
  end function
end module

program sharing
  use shared_work
  implicit none
  type(holder) :: h
  type(shift) :: shifts(100)
  real(8) :: r(30), most, seen(300), count
  real(8), allocatable :: forgotten(:)
  real :: least
  complex :: z
  integer :: i, k, calls

  calls = 0
  !$acc parallel loop gang copy(calls) ! routines
  do k = 1, 30
    call column(k, r(k), calls)
  end do
  print *, sum(r), calls

  allocate(h%work(40))
  !$acc parallel loop gang private(h%work, shifts)
  do k = 1, 30
    block
      real(8) :: t(64)
      !$acc loop vector
      do i = 1, 64 ! a block's array
        t(i) = i*k
      end do
      h%work = t(64:25:-1)
      shifts%by = k
      !$acc loop vector reduction(+:r(k))
      do i = 1, 40
        r(k) = r(k) + h%work(41 - i) + shifts(i)%by
      end do
    end block
  end do
  !$acc parallel loop gang
  do k = 1, 30
    allocate(forgotten(k))
    forgotten(:) = k
    r(k) = r(k) + sum(forgotten)
    deallocate(forgotten)
  end do
  print *, sum(r)

  least = 1e9
  most = -1d9
  count = 0
  z = 0
  !$acc parallel loop copy(least, most, count, z) vector_length(calls/40)
  do i = 1, 300
    !$acc atomic
    least = min(least, i - 100.0)
    !$acc atomic
    most = max(-1d0*i, most, -400d0)
    !$acc atomic
    z = z - cmplx(i, -1)
    !$acc atomic capture
    seen(i) = count
    count = 2 + count
    !$acc end atomic
  end do
  print *, least, most, z, sum(seen)
end program
