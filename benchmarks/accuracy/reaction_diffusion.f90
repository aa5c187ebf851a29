! Two species in array syntax.
program reaction_diffusion
  implicit none
  integer, parameter :: n = 1200
  real, allocatable :: u(:,:), v(:,:), du(:,:), dv(:,:)
  integer :: step
  allocate(u(0:n+1,0:n+1), v(0:n+1,0:n+1), du(n,n), dv(n,n), source=0.4)
  v(500:600,500:600) = 0.1
  !$acc data copy(u, v) create(du, dv)
  do step = 1, 8
    !$acc kernels
    du = 0.2*(u(0:n-1,1:n) + u(2:,1:n) + u(1:n,0:n-1) + u(1:n,2:) - 4*u(1:n,1:n)) - u(1:n,1:n)*v(1:n,1:n)**2
    dv = 0.1*(v(0:n-1,1:n) + v(2:,1:n) + v(1:n,0:n-1) + v(1:n,2:) - 4*v(1:n,1:n)) + u(1:n,1:n)*v(1:n,1:n)**2
    u(1:n,1:n) = u(1:n,1:n) + du + 0.04*(1 - u(1:n,1:n))
    v(1:n,1:n) = v(1:n,1:n) + dv - 0.1*v(1:n,1:n)
    !$acc end kernels
  end do
  !$acc end data
  print '(2f7.3)', u(500,500), v(500,500)
end program
