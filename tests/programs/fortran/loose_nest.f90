! A nest with statements between its loops, as codes that work out coordinates have.
real :: field(40, 21, 20)
!$acc kernels
do k = 1, size(field, 3)
  z = k * 0.5
  do j = 1, k + 1
    y = j * 0.25
    do i = 1, size(field, 1)
      field(i, j, k) = i + y + z
    end do
  end do
end do
!$acc end kernels
print *, field(40, 21, 20)
end
