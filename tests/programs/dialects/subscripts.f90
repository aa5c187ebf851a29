! Each host statement reads an element that only the device has set.
program subscripts
  integer, device :: counts(8)
  integer, allocatable :: work(:)
  integer :: plain(8), picked(2), bits, length
  !$cuf kernel do
  do i = 1, 8
    counts(i) = i + 2
  end do
  allocate (work(counts(1)))
  length = size(plain(1:counts(2)))
  bits = iand(counts(3), 3)
  picked = counts([5, 2])
  print '(*(i0, :, 1x))', size(work), length, bits, picked
end program
