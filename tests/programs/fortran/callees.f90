! What a callee sees of its caller's variables. It must print what a serial build prints.
module settings
  implicit none
  real, protected :: time_step = 2
end module

module device_routines
  implicit none
contains
  subroutine sum_of_ends(column, total)
    !$acc routine vector
    real :: column(64), total, work(64)
    integer :: i
    !$acc loop vector
    do i = 1, 64
      work(i) = 2*column(i)
    end do
    total = ends()
  contains
    real function ends()
      !$acc routine seq
      ends = work(1) + work(64)
    end function
  end subroutine

  subroutine even_numbers(column)
    !$acc routine vector
    real :: column(64)
    integer :: i
    i = 0
    !$acc loop vector
    do i = 1, 64
      column(i) = doubled_index()
    end do
  contains
    real function doubled_index()
      doubled_index = 2*i
    end function
  end subroutine

  subroutine series(total)
    !$acc routine seq
    real :: total, term
    integer :: k
    total = 0
    term = 0
    !$acc loop seq private(term)
    do k = 1, 4
      term = k
      total = total + doubled_term()
    end do
  contains
    real function doubled_term()
      doubled_term = 2*term
    end function
  end subroutine

  subroutine reverse(column, n)
    !$acc routine seq
    integer, intent(in) :: n
    real :: column(*), work(n)
    integer :: i
    do i = 1, n
      work(i) = opposite(i)
    end do
    column(1:n) = work
  contains
    real function opposite(k)
      integer :: k
      opposite = column(n + 1 - k)
    end function
  end subroutine

  subroutine weigh(column, weights)
    !$acc routine vector
    real :: column(:)
    real, optional :: weights(:)
    integer :: i
    !$acc loop vector
    do i = 1, size(column)
      column(i) = column(i)*weight(i)
    end do
  contains
    real function weight(k)
      integer :: k
      weight = 2
      if (present(weights)) weight = weights(k)
    end function
  end subroutine

  ! These two state no intent, so they seem to change every argument.
  recursive subroutine add_level(level, depth, x)
    !$acc routine seq
    integer :: level, depth
    real :: x
    x = x + level
    if (depth > 0) call add_level(level, depth - 1, x)
  end subroutine

  recursive subroutine advance(step, depth, x)
    !$acc routine seq
    real :: step, x
    integer :: depth
    x = x + step
    if (depth > 0) call advance(step, depth - 1, x)
  end subroutine

  logical function hit(k, x)
    integer, intent(in) :: k
    real, intent(out) :: x
    x = k
    hit = .true.
  end function
end module

module launchers
  implicit none
  abstract interface
    subroutine operation(x)
      real, contiguous :: x(:)
    end subroutine
  end interface
  type solver
    procedure(operation), pointer, nopass :: apply
  end type
contains
  subroutine receive(x)
    real :: x(100)
    integer :: i
    !$acc parallel loop deviceptr(x)
    do i = 1, 100
      x(i) = i
    end do
  end subroutine

  real function total_of(x)
    real, contiguous, intent(in) :: x(:)
    integer :: i
    total_of = 0
    !$acc parallel loop reduction(+:total_of)
    do i = 1, size(x)
      total_of = total_of + x(i)
    end do
  end function

  real function greatest(x)
    real, contiguous, intent(in) :: x(:)
    integer :: i
    greatest = 0
    !$acc parallel loop reduction(max:greatest)
    do i = 1, size(x)
      greatest = max(greatest, x(i))
    end do
  end function

  subroutine shift(x, amounts)
    real, contiguous :: x(:), amounts(:)
    integer :: i
    !$acc parallel loop copy(x) copyin(amounts)
    do i = 1, size(x)
      x(i) = x(i) + 1 + sum(amounts)
    end do
  end subroutine

  subroutine twice(x)
    real, contiguous :: x(:)
    !$acc kernels
    x = 2*x
    !$acc end kernels
  end subroutine
end module

module cases
  use settings
  use device_routines
  use launchers
  implicit none
contains
  subroutine internal_functions_of_routines
    real :: a(64,8), totals(8)
    integer :: j
    a = 1
    !$acc parallel loop gang
    do j = 1, 8
      call sum_of_ends(a(:,j), totals(j))
    end do
    print *, 'an internal function reads a local array', sum(totals)
    !$acc parallel loop gang
    do j = 1, 8
      call even_numbers(a(:,j))
    end do
    print *, 'an internal function reads an index', sum(a)
    !$acc parallel loop
    do j = 1, 8
      call series(totals(j))
    end do
    print *, 'an internal function reads a private scalar', sum(totals)
    !$acc parallel loop
    do j = 1, 8
      call reverse(a(:,j), 64)
    end do
    print *, 'an internal function reads the length of an automatic array', a(1,1)
    !$acc parallel loop gang
    do j = 1, 8
      call weigh(a(:,j))
    end do
    print *, 'an internal function reads an optional array', sum(a)
  end subroutine

  subroutine a_host_index_as_an_argument
    real :: a(100)
    integer :: level, i
    a = 0
    do level = 1, 3
      !$acc parallel loop
      do i = 1, 100
        call add_level(level, 2, a(i))
      end do
    end do
    print *, 'a host index as an argument', sum(a)
  end subroutine

  subroutine a_protected_variable_as_an_argument
    real :: a(100)
    integer :: i
    a = 0
    !$acc parallel loop
    do i = 1, 100
      call advance(time_step, 2, a(i))
    end do
    print *, 'a protected variable as an argument', sum(a)
  end subroutine

  subroutine an_argument_set_in_an_else_if
    real :: a(200), last
    integer :: i
    last = 5
    !$acc kernels
    do i = 1, 200
      if (mod(i, 2) == 0) then
        a(i) = last
      else if (hit(i, last)) then
        a(i) = -1
      end if
    end do
    !$acc end kernels
    print *, 'an argument set in an else if', sum(a)
  end subroutine

  subroutine receive_both(x, y)
    real :: x(100)
    real, optional :: y(100)
    !$acc host_data use_device(x, y)
    call receive(x)
    if (present(y)) call receive(y)
    !$acc end host_data
  end subroutine

  subroutine present_in_host_data
    real :: a(100), b(100)
    !$acc data copyout(a, b)
    call receive_both(a, b)
    !$acc end data
    print *, 'present in host_data', sum(a), sum(b)
  end subroutine

  subroutine allocated_in_host_data
    real, allocatable :: a(:)
    allocate(a(100))
    !$acc data copyout(a)
    !$acc host_data use_device(a)
    if (allocated(a)) call receive(a)
    !$acc end host_data
    !$acc end data
    print *, 'allocated in host_data', sum(a)
  end subroutine

  subroutine a_contiguous_dummy_in_a_print(u)
    real :: u(:)
    u = 1
    !$acc data copy(u)
    !$acc kernels
    u = 2
    !$acc end kernels
    print *, 'a contiguous dummy in a print', total_of(u)
    print *, 'a contiguous dummy in an old constructor', (/ total_of(u), 1. /)
    !$acc end data
  end subroutine

  subroutine a_contiguous_dummy_in_a_while(u)
    real :: u(:)
    integer :: sweeps
    u = 8
    sweeps = 0
    !$acc data copy(u)
    do while (greatest(u) > 1 .and. sweeps < 10)
      sweeps = sweeps + 1
      !$acc kernels
      u = u/2
      !$acc end kernels
    end do
    !$acc end data
    print *, 'a contiguous dummy in a while', sweeps
  end subroutine

  subroutine a_contiguous_dummy_beside_one_that_is_packed(u, table)
    real :: u(:), table(:,:)
    u = 1
    table = 2
    !$acc data copy(u)
    call shift(u, table(1,:))
    !$acc end data
    print *, 'a contiguous dummy beside one that is packed', sum(u)
  end subroutine

  subroutine a_contiguous_dummy_of_a_dummy_procedure(action, u)
    procedure(operation) :: action
    real :: u(:)
    u = 1
    !$acc data copy(u)
    call action(u)
    !$acc end data
    print *, 'a contiguous dummy of a dummy procedure', sum(u)
  end subroutine

  subroutine a_contiguous_dummy_of_a_procedure_component
    type(solver) :: s
    real, pointer :: u(:)
    allocate(u(100))
    u = 1
    s%apply => twice
    !$acc data copy(u)
    call s%apply(u)
    !$acc end data
    print *, 'a contiguous dummy of a procedure component', sum(u)
    deallocate(u)
  end subroutine
end module

program callees
  use cases
  implicit none
  real :: u(100), table(3,3)
  call internal_functions_of_routines
  call a_host_index_as_an_argument
  call a_protected_variable_as_an_argument
  call an_argument_set_in_an_else_if
  call present_in_host_data
  call allocated_in_host_data
  call a_contiguous_dummy_in_a_print(u)
  call a_contiguous_dummy_in_a_while(u)
  call a_contiguous_dummy_beside_one_that_is_packed(u, table)
  call a_contiguous_dummy_of_a_dummy_procedure(twice, u)
  call a_contiguous_dummy_of_a_procedure_component
end program
