! Over-relaxation on alternate points, with the largest change.
program red_black
  implicit none
  integer, parameter :: n = 2600
  real(8), allocatable :: u(:,:)
  real(8) :: change, largest
  integer :: i, j, sweep
  allocate(u(n,n), source=0.5d0)
  u(:,1) = 1
  !$acc data copy(u)
  do sweep = 1, 6
    largest = 0
    !$acc parallel loop gang reduction(max:largest)
    do j = 2, n - 1
      !$acc loop vector private(change) reduction(max:largest)
      do i = 2 + mod(j + sweep, 2), n - 1, 2
        change = 1.5d0*((u(i-1,j) + u(i+1,j) + u(i,j-1) + u(i,j+1))/4 - u(i,j))
        u(i,j) = u(i,j) + change
        largest = max(largest, abs(change))
      end do
    end do
  end do
  !$acc end data
  print '(2f9.5)', u(100,3), largest
end program
