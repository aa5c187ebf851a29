! A `cycle` of an outer loop passes the writes after the inner one. It must print what a serial build prints.
program outer_cycles
  implicit none
  integer :: cells(20, 300), kept(300), i, j
  cells = reshape([(mod(i, 47), i = 1, 6000)], shape(cells))
  kept = 9
  !$acc parallel loop
  rows: do j = 1, 300
    do i = 1, 20
      if (cells(i, j) == 0) cycle rows
    end do
    kept(j) = j
  end do rows
  print *, sum(kept)
  !$acc kernels
  sweeps: do j = 2, 6
    do i = 1, 20
      cells(i, j) = cells(i, j - 1) + 1
    end do
    do i = 1, 20
      if (cells(i, j) == 23) cycle sweeps
    end do
    kept = kept + j
  end do sweeps
  !$acc end kernels
  print *, sum(kept), sum(cells)
end program
