! The Mandelbrot set: each lane leaves the loop at its own time.
program escape
  implicit none
  integer, parameter :: n = 1200, steps = 500
  integer, allocatable :: time(:, :)
  complex(8) :: c, z
  integer :: i, j, step

  allocate (time(n, n))
  !$acc parallel loop collapse(2) copyout(time) private(c, z, step)
  do j = 1, n
    do i = 1, n
      c = cmplx(-2 + 2.6d0*i/n, -1.3d0 + 2.6d0*j/n, 8)
      z = 0
      step = 0
      do while (step < steps .and. real(z)**2 + aimag(z)**2 < 4)
        z = z*z + c
        step = step + 1
      end do
      time(i, j) = step
    end do
  end do
  print '(es13.6)', sum(real(time, 8))
end program
