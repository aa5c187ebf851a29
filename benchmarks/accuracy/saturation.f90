! Cloud water condenses where the air is saturated.
program saturation
  implicit none
  integer, parameter :: columns = 20000, levels = 60
  real(8), allocatable :: t(:,:), vapour(:,:), cloud(:,:)
  real(8) :: limit, excess
  integer :: c, k, pass
  allocate(t(columns,levels), vapour(columns,levels), cloud(columns,levels))
  do concurrent (c = 1:columns, k = 1:levels)
    t(c,k) = 300 - k + mod(c, 7)
    vapour(c,k) = 1d-3*mod(c + k, 19)
  end do
  !$acc parallel loop collapse(2) private(limit, excess) copy(t, vapour) copyout(cloud)
  do k = 1, levels
    do c = 1, columns
      cloud(c,k) = 0
      do pass = 1, 3
        limit = 3.8d-3*exp(17.27d0*(t(c,k) - 273)/(t(c,k) - 36))
        if (vapour(c,k) <= limit) exit
        excess = (vapour(c,k) - limit)/(1 + 1d7*limit/(t(c,k) - 36)**2)
        vapour(c,k) = vapour(c,k) - excess
        cloud(c,k) = cloud(c,k) + excess
        t(c,k) = t(c,k) + 2490*excess
      end do
    end do
  end do
  print '(f10.6)', cloud(11,40)
end program
