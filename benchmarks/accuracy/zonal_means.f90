! Means along each of a field's three axes.
program zonal_means
  implicit none
  integer, parameter :: nx = 360, ny = 180, nz = 90
  real(8), allocatable :: field(:,:,:), zonal(:,:), meridional(:,:), vertical(:,:)
  real(8) :: s
  integer :: i, j, k
  allocate(field(nx,ny,nz), zonal(ny,nz), meridional(nx,nz), vertical(nx,ny))
  do concurrent (i = 1:nx, j = 1:ny, k = 1:nz)
    field(i,j,k) = mod(i*j + k, 31)
  end do
  !$acc data copyin(field) copyout(zonal, meridional, vertical)
  !$acc parallel loop gang collapse(2) private(s)
  do k = 1, nz
    do j = 1, ny
      s = 0
      !$acc loop vector reduction(+:s)
      do i = 1, nx
        s = s + field(i,j,k)
      end do
      zonal(j,k) = s/nx
    end do
  end do
  !$acc parallel loop collapse(2)
  do k = 1, nz
    do i = 1, nx
      meridional(i,k) = sum(field(i,:,k))/ny
    end do
  end do
  !$acc parallel loop collapse(2)
  do j = 1, ny
    do i = 1, nx
      vertical(i,j) = sum(field(i,j,:))/nz
    end do
  end do
  !$acc end data
  print '(3f9.4)', zonal(3,4), meridional(3,4), vertical(3,4)
end program
