! What lanes, workers and gangs share.

module flag_argument_parts
contains
  subroutine check(x, n, bad)
!$acc routine vector
    integer, intent(in) :: n, x(n)
    integer, intent(inout) :: bad
    integer :: j
!$acc loop vector
    do j = 1, n
      if (x(j) < 0) bad = j
    end do
  end subroutine
end module
subroutine flag_argument
  use flag_argument_parts
  integer :: a(64, 8), bad
  a = 1; a(37, 3) = -1; bad = 0
!$acc parallel loop gang copyin(a) copy(bad)
  do i = 1, 8
    call check(a(:, i), 64, bad)
  end do
  print *, bad
end

subroutine counter_of_a_gang
  integer :: a(64, 8, 4), o(4), c
  a = reshape([(mod(7*i, 11), i=1, 2048)], shape(a))
!$acc parallel loop gang private(c)
  do k = 1, 4
    c = 0
!$acc loop worker
    do j = 1, 8
!$acc loop vector
      do i = 1, 64
        if (a(i, j, k) > 5) then
!$acc atomic update
          c = c + 1
        end if
      end do
    end do
    o(k) = c
  end do
  print *, o
end

subroutine reduction_under_default_present
  implicit none
  integer :: a(1000), h(0:10), i
  a = [(mod(7*i, 11), i=1, 1000)]; h = 0
!$acc data copyin(a)
!$acc parallel loop default(present) reduction(+:h)
  do i = 1, 1000
    h(a(i)) = h(a(i)) + 1
  end do
!$acc end data
  print *, h
end

module gang_routine_in_kernels_parts
contains
  subroutine inc(a, n)
!$acc routine gang
    integer, value :: n
    real(8) :: a(n)
!$acc loop gang vector
    do i = 1, n
      a(i) = a(i) + 1
    end do
  end subroutine
end module
subroutine gang_routine_in_kernels
  use gang_routine_in_kernels_parts
  real(8) :: a(500), t
  a = 1; t = 0
!$acc kernels
  call inc(a, 500)
  t = t + 0.5d0
!$acc end kernels
  print *, sum(a), t
end

module absent_inferred_reduction_parts
contains
  subroutine s(a, tot, w, f)
    real(8) :: a(:)
    real(8), optional :: tot, w(:), f
    logical :: has
    has = present(tot)
!$acc kernels
    do i = 1, size(a)
      if (present(w)) a(i) = a(i)*w(i)
      if (present(f)) a(i) = a(i) + f
      if (has) tot = tot + a(i)
    end do
!$acc end kernels
  end subroutine
end module
subroutine absent_inferred_reduction
  use absent_inferred_reduction_parts
  real(8) :: a(100), w(100), t
  a = 1; w = 2; t = 0
  call s(a); call s(a, t, w); call s(a, f=1d0)
  print *, sum(a), t
end

module absent_reduction_parts
contains
  subroutine s(a, tot)
    real(8) :: a(:)
    real(8), optional :: tot
!$acc parallel loop reduction(+:tot)
    do i = 1, size(a)
      a(i) = a(i)*2
      if (present(tot)) tot = tot + a(i)
    end do
  end subroutine
end module
subroutine absent_reduction
  use absent_reduction_parts
  real(8) :: a(100), t
  a = 1; t = 0
  call s(a, t); call s(a)
  print *, sum(a), t
end

module absent_flag_parts
contains
  subroutine clip(x, last)
!$acc routine vector
    integer :: x(64)
    integer, optional :: last
!$acc loop vector
    do j = 1, 64
      if (x(j) < 0) then
        x(j) = 0
        if (present(last)) last = j
      end if
    end do
  end subroutine
end module
subroutine absent_flag
  use absent_flag_parts
  integer :: a(64, 8)
  a = 1; a(37, 3) = -1
!$acc parallel loop gang copy(a)
  do i = 1, 8
    call clip(a(:, i))
  end do
  a(5, 2) = -1
  do i = 1, 4
    call clip(a(:, i))
  end do
  print *, sum(a)
end

module allocated_work_parts
  type work_type
    integer, allocatable :: cells(:)
  end type
contains
  subroutine total(result, shift)
!$acc routine vector
    integer :: result, shift
    type(work_type) :: work
    allocate (work%cells(40))
!$acc loop vector
    do i = 1, 40
      work%cells(i) = i + shift
    end do
    result = sum(work%cells)
  end subroutine
end module
subroutine allocated_work
  use allocated_work_parts
  integer :: sums(10)
!$acc parallel loop gang
  do j = 1, 10
    call total(sums(j), j)
  end do
  print *, sums
end

subroutine concurrent_work
  integer :: window(601), work(2), b(600)
  integer, pointer :: shared
  allocate (shared)
!$acc kernels
  do concurrent(i=1:600)
    window(i) = i
    window(i + 1) = 2*i
    b(i) = window(i) + window(i + 1)
  end do
  do concurrent(i=1:600)
    associate (pair => work)
      pair = [i, 3]
      b(i) = b(i) + pair(1)*pair(2)
    end associate
  end do
  do concurrent(i=1:600)
    shared = b(i)
    b(i) = shared + 1
  end do
!$acc end kernels
  print *, sum(b)
end

program lanes
  call concurrent_work
  call allocated_work
  call absent_flag
  call flag_argument
  call counter_of_a_gang
  call reduction_under_default_present
  call gang_routine_in_kernels
  call absent_inferred_reduction
  call absent_reduction
end
