! Yee's scheme for the fields in a box.
program maxwell
  implicit none
  integer, parameter :: n = 110
  real(8), allocatable, dimension(:,:,:) :: ex, ey, ez, hx, hy, hz
  integer :: i, j, k, step
  allocate(ex(n,n,n), ey(n,n,n), ez(n,n,n), hx(n,n,n), hy(n,n,n), hz(n,n,n), source=1d-3)
  ez(50,50,50) = 1
  !$acc data copyin(ex, ey, hx, hy, hz) copy(ez)
  do step = 1, 4
    !$acc kernels
    do k = 1, n - 1
      do j = 1, n - 1
        do i = 1, n - 1
          hx(i,j,k) = hx(i,j,k) + 0.5d0*(ey(i,j,k+1) - ey(i,j,k) - ez(i,j+1,k) + ez(i,j,k))
          hy(i,j,k) = hy(i,j,k) + 0.5d0*(ez(i+1,j,k) - ez(i,j,k) - ex(i,j,k+1) + ex(i,j,k))
          hz(i,j,k) = hz(i,j,k) + 0.5d0*(ex(i,j+1,k) - ex(i,j,k) - ey(i+1,j,k) + ey(i,j,k))
        end do
      end do
    end do
    do k = 2, n
      do j = 2, n
        do i = 2, n
          ex(i,j,k) = ex(i,j,k) + 0.5d0*(hz(i,j,k) - hz(i,j-1,k) - hy(i,j,k) + hy(i,j,k-1))
          ey(i,j,k) = ey(i,j,k) + 0.5d0*(hx(i,j,k) - hx(i,j,k-1) - hz(i,j,k) + hz(i-1,j,k))
          ez(i,j,k) = ez(i,j,k) + 0.5d0*(hy(i,j,k) - hy(i-1,j,k) - hx(i,j,k) + hx(i,j-1,k))
        end do
      end do
    end do
    !$acc end kernels
  end do
  !$acc end data
  print '(f9.5)', ez(50,50,50)
end program
