! Variables that each iteration needs for itself, and results that one leaves. It must print what a serial build prints.
module cases
  implicit none
  integer, parameter :: n = 300
  real :: work(4)
  !$acc declare create(work)
contains
  pure real function work_done()
    !$acc routine seq
    work_done = sum(work)
  end function

  subroutine a_work_array_that_a_function_reads
    real :: a(n)
    integer :: i
    !$acc kernels
    do concurrent (i = 1:n)
      work = i
      a(i) = work_done()
    end do
    !$acc end kernels
    print *, 'a work array that a function reads', sum(a)
  end subroutine

  pure subroutine set_twice(i, x)
    integer, intent(in) :: i
    real, intent(inout) :: x
    x = 2*i
  end subroutine

  subroutine a_scalar_that_a_call_sets
    real :: a(n), t
    integer :: i
    t = 0
    !$acc kernels
    do concurrent (i = 1:n)
      call set_twice(i, t)
      a(i) = t
    end do
    !$acc end kernels
    print *, 'a scalar that a call sets', sum(a)
  end subroutine

  subroutine a_scalar_carried_inside_do_concurrent(a)
    real :: a(8,n), variation(n), previous
    integer :: j, k
    !$acc kernels
    do concurrent (j = 1:n)
      variation(j) = 0
      do k = 1, 8
        if (k > 1) variation(j) = variation(j) + abs(a(k,j) - previous)
        previous = a(k,j)
      end do
    end do
    !$acc end kernels
    print *, 'a scalar carried inside do concurrent', sum(variation)
  end subroutine

  subroutine a_scalar_carried_inside_a_parallel_loop(a)
    real :: a(8,n), variation(n), previous
    integer :: j, k
    !$acc parallel loop
    do j = 1, n
      variation(j) = 0
      do k = 1, 8
        if (k > 1) variation(j) = variation(j) + abs(a(k,j) - previous)
        previous = a(k,j)
      end do
    end do
    print *, 'a scalar carried inside a parallel loop', sum(variation)
  end subroutine

  subroutine an_allocatable_scalar
    real :: a(n)
    real, allocatable :: t
    integer :: i
    allocate(t)
    !$acc kernels
    do concurrent (i = 1:n)
      t = i
      a(i) = t*t
    end do
    !$acc end kernels
    print *, 'an allocatable scalar', sum(a)
  end subroutine

  subroutine a_scalar_of_a_data_region
    real :: a(n), t
    integer :: i
    !$acc data copyout(a) create(t)
    !$acc kernels
    do concurrent (i = 1:n)
      t = i
      a(i) = t*t
    end do
    !$acc end kernels
    !$acc end data
    print *, 'a scalar of a data region', sum(a)
  end subroutine

  ! With -stdpar this runs on the device.
  subroutine a_result_that_one_iteration_sets
    real :: a(n)
    integer :: i, at
    a = 0
    a(37) = 1
    at = 0
    do concurrent (i = 1:n)  ! no directive
      if (a(i) == 1) at = i
    end do
    print *, 'a result that one iteration sets', at
  end subroutine
end module

program iterations
  use cases
  implicit none
  real :: a(8,n)
  integer :: k
  a = reshape([(mod(k*7, 13), k = 1, 8*n)], [8, n])
  call a_work_array_that_a_function_reads
  call a_scalar_that_a_call_sets
  call a_scalar_carried_inside_do_concurrent(a)
  call a_scalar_carried_inside_a_parallel_loop(a)
  call an_allocatable_scalar
  call a_scalar_of_a_data_region
  call a_result_that_one_iteration_sets
end program
