! Transformational intrinsics and sweeps in `kernels`. Every value is a whole number, so the order of sums is free.
program intrinsics
  implicit none
  real(8) :: a(50,40), b(40,30), c(50,30), t(40,50), v(50), x(40), length, most
  real(8), allocatable :: fresh(:)
  integer :: i, j, place(2), first
  a = reshape([(mod(7*i, 13), i = 1, size(a))], shape(a))
  most = 0
  !$acc kernels
  x = [(mod(i, 5), i = 79, 1, -2)]
  b = reshape(a(:,1:24), [40, 30])
  c = matmul(a, b)
  v = matmul(a, x) + matmul(x, transpose(a))
  t = transpose(a) + spread(v, 1, 40)
  a = cshift(a, 1, dim=2) - 2*cshift(a, -3)
  a(2:,1:20) = a(:49,2:21) ! overlaps, and is not square
  v = eoshift(v, 2) + eoshift(v, -1, 7d0)
  length = norm2(x)
  place = maxloc(c)
  first = minloc(v, 1)
  fresh = v(3:30)
  do j = 2, 40
    do i = 1, 50 ! across the sweep
      a(i,j) = a(i,j) + a(i,j-1)
    end do
  end do
  do j = 1, 40 ! the greatest
    do i = 1, 50
      if (a(i,j) > most) most = a(i,j)
    end do
  end do
  !$acc end kernels
  print *, sum(a(7,:)), sum(a(:,9)), sum(b(:,30)), sum(c(2,:)), sum(t(:,3)), v(1), v(50), nint(1000*length)
  print *, place, first, lbound(fresh), sum(fresh), most
end program
