! An atomic adds in the wider of its two types.
program rounding
  real :: total(1)
  real(8) :: small
  total = 1
  small = 2d0**(-24) + 2d0**(-50)
  !$acc serial copy(total)
  !$acc atomic
  total(1) = total(1) + small
  !$acc end serial
  print *, total(1) > 1
end program
