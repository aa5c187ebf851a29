! Restriction down a hierarchy of grids, and interpolation back up.
program multigrid
  implicit none
  integer, parameter :: n = 2048
  real(8), allocatable :: grid(:,:), coarse(:,:)
  integer :: i, j, m
  allocate(grid(n,n), coarse(n/2,n/2))
  do j = 1, n
    grid(:,j) = mod(j, 11)
  end do
  !$acc data copy(grid) create(coarse)
  m = n/2
  do while (m >= 8)
    !$acc parallel loop collapse(2)
    do j = 1, m
      do i = 1, m
        coarse(i,j) = (grid(2*i-1,2*j-1) + grid(2*i,2*j-1) + grid(2*i-1,2*j) + grid(2*i,2*j))/4
      end do
    end do
    !$acc parallel loop collapse(2)
    do j = 1, 2*m
      do i = 1, 2*m
        grid(i,j) = (grid(i,j) + coarse((i + 1)/2,(j + 1)/2))/2
      end do
    end do
    m = m/2
  end do
  !$acc end data
  print '(f9.5)', grid(3,11)
end program
