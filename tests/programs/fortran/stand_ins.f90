! Names that stand for something else than they seem to: indices, associates, aliases and namesakes.

subroutine associate_of_present
  integer :: a(40), k
  a = 1; k = 0
!$acc data copy(k)
!$acc kernels
  k = count(a > 0)
!$acc end kernels
  associate (hits => k)
!$acc kernels
    if (hits > 0) a = a + hits
!$acc end kernels
  end associate
!$acc end data
  print *, a(1)
end

subroutine associate_of_component
  type config
    integer :: steps
  end type
  type(config) :: c
  integer :: a(40), t, i
  a = 1; c%steps = 0
!$acc data copy(c)
!$acc kernels
  c%steps = a(1) + 2
!$acc end kernels
  associate (steps => c%steps)
!$acc kernels
    do i = 1, 40
      a(i) = a(i) + steps
    end do
!$acc end kernels
  end associate
!$acc end data
  print *, a(1)
end

subroutine narrow_stride
  integer(1) :: lo, hi
  integer :: a(-100:100), b(101)
  lo = -100; hi = 100; a = 1; b = 0
!$acc kernels
  a(lo:hi:2) = 5
  b = a(hi:lo:-2)
!$acc end kernels
  print *, sum(a), sum(b)
end

subroutine narrow_offset
  integer(1) :: l, m
  integer :: a(-100:-61), b(61:100), i
  l = -100; m = 61; a = 0; b = [(i, i=1, 40)]
!$acc kernels
  a(l:) = b(m:)
!$acc end kernels
  print *, a
end

subroutine atomic_real_prefix
  real :: a(64)
  integer :: i
  a = 1
!$acc kernels
  do i = 2, 64
!$acc atomic update
    a(i) = a(i) + a(i - 1)
  end do
!$acc end kernels
  print *, a
end

subroutine atomic_integer_prefix
  integer :: a(64), i
  a = 1
!$acc kernels
  do i = 2, 64
!$acc atomic update
    a(i) = a(i) + a(i - 1)
  end do
!$acc end kernels
  print *, a
end

subroutine forall_index
  integer :: a(8, 40), i, j
  a = 1
  i = 2
!$acc kernels
  do j = 2, 40
    forall (i=2:8) a(i, j) = a(i - 1, j - 1) + a(i - 1, j)
  end do
!$acc end kernels
  print *, a(8, :)
end

subroutine implied_do_index
  integer :: a(4, 30), j, k
  a = 1; k = 4
!$acc kernels
  do j = 2, 30
    a(k, j) = mod(sum([(a(k + 1, j - 1), k=1, 3)]), 1000)
  end do
!$acc end kernels
  print *, a(4, :)
end

subroutine bound_through_pointer
  integer, target :: n
  integer, pointer :: q
  integer :: a(40), i
  a = 7; n = 40; q => n
!$acc kernels
  q = 10
  do i = 1, n
    a(i) = -1
  end do
!$acc end kernels
  print *, a
end

subroutine bound_through_equivalence
  integer :: a(40), n, m, i
  equivalence(n, m)
  a = 7; n = 40
!$acc kernels
  m = 10
  do i = 1, n
    a(i) = -1
  end do
!$acc end kernels
  print *, a
end

subroutine concurrent_work_array
  integer :: w(40), b(40), i
!$acc kernels
  do concurrent(i=1:40)
    w(1:i) = i
    b(i) = sum(w(1:i))
  end do
!$acc end kernels
  print *, b
end

subroutine concurrent_bucket
  integer :: w(0:1), b(64), i, k
!$acc kernels
  do concurrent(i=1:64)
    k = mod(i, 2)
    w(k) = i*i
    b(i) = w(k) + 1
  end do
!$acc end kernels
  print *, b
end

module m
  integer :: t
end module
subroutine concurrent_temporary
  use m
  integer :: a(64), b(64), i
  a = [(mod(i, 5), i=1, 64)]; b = 0; t = 0
!$acc kernels
  do concurrent(i=1:64)
    if (a(i) > 1) t = a(i)*i
    b(i) = 1
    if (a(i) > 1) b(i) = t
  end do
!$acc end kernels
  print *, b
end

module counters
  integer, private :: verbose = 0
end module
module options
  logical :: verbose = .true.
end module
subroutine private_namesake
  use counters
  use options
  integer :: b(4)
!$acc kernels
  b = 2
!$acc end kernels
  if (verbose) print *, b
end

module m1
  type grid
    real, pointer :: v(:)
  end type
end module
module m2
  type grid
    real, allocatable :: v(:)
  end type
end module
subroutine types_of_one_name
  use m2
  type(grid) :: g
  integer :: b(4)
  if (.not. allocated(g%v)) allocate (g%v(4))
!$acc kernels
  b = 2
!$acc end kernels
  print *, b, size(g%v)
end

program stand_ins
  call associate_of_present
  call associate_of_component
  call narrow_stride
  call narrow_offset
  call atomic_real_prefix
  call atomic_integer_prefix
  call forall_index
  call implied_do_index
  call bound_through_pointer
  call bound_through_equivalence
  call concurrent_work_array
  call concurrent_bucket
  call concurrent_temporary
  call private_namesake
  call types_of_one_name
end
