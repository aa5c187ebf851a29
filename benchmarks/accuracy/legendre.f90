! A series of Legendre polynomials at each point, by their recurrence.
program legendre
  implicit none
  integer, parameter :: points = 100000, degree = 160
  real(8), allocatable :: x(:), f(:)
  real(8) :: coefficient(degree), older, old, new, s
  integer :: i, l, r
  allocate(f(points))
  x = [(2*real(i, 8)/points - 1, i = 1, points)]
  coefficient = [(1d0/l, l = 1, degree)]
  !$acc data copyin(x, coefficient) copyout(f)
  do r = 1, 4
    !$acc parallel loop private(older, old, new, s)
    do i = 1, points
      older = 1
      old = x(i)
      s = 0
      do l = 2, degree
        new = ((2*l - 1)*x(i)*old - (l - 1)*older)/l
        s = s + coefficient(l)*new
        older = old
        old = new
      end do
      f(i) = s
    end do
  end do
  !$acc end data
  print '(f10.6)', f(777)
end program
