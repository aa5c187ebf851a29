! Data that moves with no clause to copy it. It must print what a serial build prints.
module cases
  implicit none
  type grid
    real, pointer :: u(:)
  end type
  type model
    type(grid) :: grid
  end type
  type, extends(grid) :: tracer
    integer :: id
  end type
contains
  subroutine a_pointer_below_a_component_named_as_its_type
    type(model) :: m
    integer :: i
    allocate(m%grid%u(50), source=1.)
    !$acc parallel loop
    do i = 1, 50
      m%grid%u(i) = 2*m%grid%u(i)
    end do
    print *, 'a pointer below a component named as its type', sum(m%grid%u)
    deallocate(m%grid%u)
  end subroutine

  subroutine a_pointer_below_a_parent
    type(tracer) :: t
    allocate(t%u(50), source=1.)
    !$acc kernels
    t%grid%u = 3
    !$acc end kernels
    print *, 'a pointer below a parent', sum(t%u)
    deallocate(t%u)
  end subroutine

  subroutine twice(x, count)
    real :: x(*)
    integer :: count, i
    !$acc kernels
    do i = 1, count
      x(i) = 2*x(i)
    end do
    !$acc end kernels
  end subroutine

  subroutine an_assumed_size_whose_bound_the_device_set
    real :: a(100)
    integer :: counts(2)
    a = 7
    counts = 10
    !$acc data copy(counts)
    !$acc serial
    counts(1) = 40
    !$acc end serial
    !$acc update self(counts)
    call twice(a, counts(1))
    !$acc end data
    print *, 'an assumed size whose bound the device set', sum(a)
  end subroutine

  subroutine a_saved_allocatable
    real, allocatable, save :: history(:)
    !$acc declare create(history)
    real :: a(50)
    logical :: is_first
    integer :: i
    is_first = .not. allocated(history)
    if (is_first) allocate(history(50))
    !$acc parallel loop present(history)
    do i = 1, 50
      if (is_first) history(i) = 0
      history(i) = history(i) + i
      a(i) = history(i)
    end do
    print *, 'a saved allocatable', sum(a)
  end subroutine
end module

program unlisted
  use cases
  implicit none
  real, allocatable :: work(:)
  !$acc declare create(work)
  call a_pointer_below_a_component_named_as_its_type
  call a_pointer_below_a_parent
  call an_assumed_size_whose_bound_the_device_set
  call a_saved_allocatable
  call a_saved_allocatable
  call hide_the_allocatable
  call an_allocatable_that_an_earlier_procedure_hides
contains
  subroutine hide_the_allocatable
    real :: work(3)
    work = 1
  end subroutine

  subroutine an_allocatable_that_an_earlier_procedure_hides
    real :: total
    allocate(work(20))
    !$acc kernels present(work)
    work = 2
    total = sum(work)
    !$acc end kernels
    print *, 'an allocatable that an earlier procedure hides', total
  end subroutine
end program
