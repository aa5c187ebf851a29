! Bilinear interpolation from a rotated grid, with no data region around the loop.
program regrid
  implicit none
  integer, parameter :: n = 1400
  real, allocatable :: from(:,:), to(:,:)
  real :: x, y
  integer :: i, j, a, b, r
  allocate(from(n,n), to(n,n))
  do j = 1, n
    from(:,j) = mod(j, 29)
  end do
  do r = 1, 4
    !$acc parallel loop collapse(2) private(x, y, a, b) copyin(from) copyout(to)
    do j = 1, n
      do i = 1, n
        x = 1 + 0.75*i + 0.125*j
        y = 200 - 0.125*i + 0.75*j
        a = int(x)
        b = int(y)
        to(i,j) = (1 - y + b)*((1 - x + a)*from(a,b) + (x - a)*from(a+1,b)) &
                + (y - b)*((1 - x + a)*from(a,b+1) + (x - a)*from(a+1,b+1))
      end do
    end do
  end do
  print '(f8.3)', to(33,44)
end program
