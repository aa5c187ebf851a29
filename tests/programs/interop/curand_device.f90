! The same draws as curand_device.cpp's last ones, from states that stay on the device between regions.
use curand
use curand_device
use openacc_curand
type(curandStateXORWOW) :: states(3), own
real(8) :: values(3)
integer(8) :: seed = 1234
!$acc data create(states) copyout(values)
!$acc parallel loop
do i = 1, 3
  call curand_init(seed, i, 5, states(i))
end do
!$acc parallel num_gangs(1) vector_length(1) private(own)
own = states(3)
values(1) = curand_uniform(own)
values(2) = curand_normal_double(own)
values(3) = curand_log_normal(own, 1.0, 0.5)
!$acc end parallel
!$acc end data
print '(f6.4, 2(1x, f6.4))', values
end
