! Euler's equations in one dimension, with the step chosen on the host.
program shock_tube
  implicit none
  integer, parameter :: n = 900000
  real(8), allocatable :: q(:,:), flux(:,:)
  real(8) :: speed, pressure, fastest
  integer :: i, m, step
  allocate(q(3,n), flux(3,n))
  do i = 1, n
    q(:,i) = merge([1d0, 0d0, 2.5d0], [0.125d0, 0d0, 0.25d0], i < n/2)
  end do
  !$acc data copy(q) create(flux)
  do step = 1, 5
    fastest = 0
    !$acc parallel loop private(speed, pressure) reduction(max:fastest)
    do i = 1, n
      speed = q(2,i)/q(1,i)
      pressure = 0.4d0*(q(3,i) - q(2,i)*speed/2)
      flux(1,i) = q(2,i)
      flux(2,i) = q(2,i)*speed + pressure
      flux(3,i) = (q(3,i) + pressure)*speed
      fastest = max(fastest, abs(speed) + sqrt(1.4d0*abs(pressure)/q(1,i)))
    end do
    !$acc parallel loop collapse(2)
    do i = 2, n - 1
      do m = 1, 3
        q(m,i) = q(m,i) - 0.05d0/fastest*(flux(m,i+1) - flux(m,i-1))
      end do
    end do
  end do
  !$acc end data
  print '(f9.5)', q(1,n/2)
end program
