! NVIDIA's compiler takes this program, and gfortran does not.
module helpers
contains
  subroutine release(a)
    real, allocatable, intent(in) :: a(:)
    deallocate(a)
  end subroutine

  subroutine add_index(n, x)
    real, device :: x(n)
    !$acc parallel loop
    do i = 1, n
      x(i) = x(i) + i
    end do
  end subroutine
end module

program dialect
  use accel_lib
  use helpers
  real, allocatable :: a(:)
  logical :: same(10)
  allocate(a(100), source=1.0)
  total = 0
  do concurrent (i = 1:100) local(t) reduce(+:total)
    t = a(i)
    total = total + t*i
  end do
  !$acc data copy(a)
  !$acc host_data use_device(a)
  call add_index(100, a)
  !$acc end host_data
  !$acc end data
  !$acc kernels
  same = [((i > 3) .eq. (i > 5), i = 1, 10)]
  !$acc end kernels
  print '(i,i)', nint(total + sum(a)), count(same .ne. .true.)
  call release(a)
end program
