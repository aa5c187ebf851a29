! Where OpenMP's rules for scalars are not OpenACC's.
program target_scalars
  integer :: scale, named, a(64), i
  scale = 2
  named = 0
  !$omp target data map(to: scale) map(tofrom: named)
  scale = 3
  !$omp target teams loop map(from: a)
  do i = 1, 64
    a(i) = scale*i
  end do
  !$omp target map(tofrom: a, named)
  !$omp simd
  do i = 1, 40
    a(i) = a(i) + 1
  end do
  named = named + i
  !$omp end target
  !$omp end target data
  print '(i0, 1x, i0)', a(10), named
end program
