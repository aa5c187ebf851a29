! One function for each defect; -DFIXED mends them all. The arguments name the ones to run.
module defects
  implicit none
  integer, parameter :: n = 1000
#ifdef FIXED
  logical, parameter :: mended = .true.
#else
  logical, parameter :: mended = .false.
#endif
  type field_t
    real(8), allocatable :: values(:)
  end type
  real(8) :: energy
contains
  subroutine ramp(a, length)
    real(8), allocatable, intent(out) :: a(:)
    integer, intent(in) :: length
    integer :: i
    a = [(real(i, 8), i = 1, length)]
  end subroutine

  subroutine not_present()
    real(8), allocatable :: a(:)
    call ramp(a, n)
    !$acc enter data create(a) if(mended)
    !$acc update device(a(1:4))
    !$acc exit data delete(a)
  end subroutine

  subroutine partially_present()
    real(8), allocatable :: a(:)
    integer :: i
    call ramp(a, n)
    !$acc data copy(a(1:merge(n, n/2, mended)))
    !$acc parallel loop present(a)
    do i = 1, n
      a(i) = a(i) + 1
    end do
    !$acc end data
    print *, nint(sum(a))
  end subroutine

  subroutine host_pointer()
    type(field_t) :: field
    integer :: i
    call ramp(field%values, n)
    !$acc data copyin(field)
    !$acc data copy(field%values) if(mended)
    !$acc parallel loop present(field)
    do i = 1, n
      field%values(i) = field%values(i) + 1
    end do
    !$acc end data
    !$acc end data
    print *, nint(sum(field%values))
  end subroutine

  subroutine past_section()
    real(8) :: u(0:9,20), v(0:9,19)
    integer :: i, j
    u = 1
    !$acc parallel loop collapse(2) copyin(u(:,1:merge(20, 19, mended))) copyout(v)
    do j = 1, 19
      do i = 0, 9
        v(i,j) = u(i,j+1) - u(i,j)
      end do
    end do
    print *, nint(sum(v))
  end subroutine

  subroutine stale_on_device()
    real(8) :: u(10,20)
    integer :: j
    u = 1
    !$acc data copy(u)
    u(3,17) = 5
    !$acc update device(u(3:3,17)) if(mended)
    !$acc parallel loop
    do j = 1, 20
      u(:,j) = 2*u(:,j)
    end do
    !$acc end data
    print *, nint(sum(u))
  end subroutine

  subroutine stale_on_host()
    integer :: squares(4), i
    squares = 1
    !$acc data create(squares)
    !$acc parallel loop
    do i = 1, 4
      squares(i) = i*i
    end do
    !$acc update self(squares) if(mended)
    print *, squares
    !$acc end data
  end subroutine

  subroutine stale_scalar()
    real(8) :: mass
    integer :: i
    mass = 0
    !$acc data copyin(mass)
    !$acc parallel loop reduction(+:mass)
    do i = 1, n
      mass = mass + i
    end do
    !$acc update self(mass) if(mended)
    print *, nint(mass)
    !$acc end data
  end subroutine

  subroutine unset_on_device()
    real(8), allocatable :: a(:)
    integer :: i
    call ramp(a, n)
#ifdef FIXED
    !$acc parallel loop copy(a)
#else
    !$acc parallel loop copyout(a)
#endif
    do i = 1, n
      a(i) = a(i) + 1
    end do
    print *, nint(sum(a))
  end subroutine

  subroutine unset_private(levels)
    integer, intent(in) :: levels
    real(8) :: flux(levels), a(n)
    integer :: i, k
    !$acc parallel loop gang vector private(flux) copyout(a)
    do i = 1, n
      if (mended) flux(1) = 0
      do k = 2, levels
        flux(k) = flux(k-1) + i
      end do
      a(i) = flux(levels)
    end do
    print *, nint(sum(a))
  end subroutine

  subroutine missing_private()
    real(8) :: a(n), pair(2)
    integer :: i
#ifdef FIXED
    !$acc parallel loop copyout(a) private(pair)
#else
    !$acc parallel loop copyout(a) create(pair)
#endif
    do i = 1, n
      pair(1) = i
      pair(2) = 2*i
      a(i) = pair(1 + mod(i, 2))
    end do
    print *, nint(sum(a))
  end subroutine

  subroutine update_before_wait()
    real(8), allocatable :: a(:)
    integer :: i
    call ramp(a, n)
    !$acc data copyin(a)
    !$acc parallel loop async(1)
    do i = 1, n
      a(i) = 2*a(i)
    end do
    !$acc update self(a) async(merge(1, 2, mended))
    !$acc wait
    !$acc end data
    print *, nint(sum(a))
  end subroutine

  subroutine heap_overflow()
    real(8) :: a(4096)
    real(8), allocatable :: column(:)
    integer :: i, k
    !$acc parallel loop gang vector private(column) copyout(a)
    do i = 1, 4096
      allocate(column(merge(8, 1024, mended)))
      do k = 1, 1 + mod(i, 8)
        column(k) = k*i
      end do
      a(i) = column(1 + mod(i, 8)/2)
      deallocate(column)
    end do
    print *, nint(sum(a))
  end subroutine

  subroutine needless_update()
    real(8), allocatable :: a(:), rate(:)
    integer :: step
    call ramp(a, n)
    call ramp(rate, n)
    !$acc data copy(a) copyin(rate)
    do step = 1, 5
      !$acc update device(rate) if(.not. mended)
      !$acc kernels
      a = a + rate
      !$acc end kernels
    end do
    !$acc end data
    print *, nint(sum(a))
  end subroutine

  subroutine leaks()
    real(8), allocatable :: a(:)
    call ramp(a, n)
    !$acc enter data create(a)
    !$acc exit data delete(a) if(mended)
    deallocate(a)
  end subroutine

  subroutine stale_module_scalar()
    integer :: i
    energy = 0
    !$acc data copyin(energy)
    !$acc parallel loop reduction(+:energy)
    do i = 1, n
      energy = energy + i
    end do
    !$acc update self(energy) if(mended)
    if (energy > 1) print *, 'warm'
    !$acc end data
  end subroutine

  subroutine through_intrinsics()
    real(8) :: u(10,20)
    u = 1
    !$acc data copyin(u)
    !$acc kernels
    u = u + 1
    !$acc end kernels
    call random_number(u(:,1))
    !$acc update device(u(:,1)) if(mended)
    !$acc kernels
    u = u + 1
    !$acc end kernels
    !$acc update self(u) if(mended)
    print *, maxloc(u)
    !$acc end data
  end subroutine

  subroutine long_dummy(a, length)
    integer, intent(in) :: length
    real(8) :: a(length)
    !$acc enter data create(a)
    !$acc exit data delete(a)
  end subroutine

  subroutine long_clause()
    real(8), allocatable :: a(:)
    call ramp(a, n)
    call long_dummy(a, merge(n, n + 1, mended))
  end subroutine

  subroutine unset_scalar()
    real(8) :: a(n), scale
    integer :: i
    scale = 2
#ifdef FIXED
    !$acc parallel loop copyout(a) firstprivate(scale)
#else
    !$acc parallel loop copyout(a) private(scale)
#endif
    do i = 1, n
      a(i) = scale*i
    end do
    print *, a(1) > 0
  end subroutine

  subroutine continued_statement()
    type(field_t) :: old, new
    integer :: i
    call ramp(old%values, n)
    call ramp(new%values, n)
    !$acc data copyin(old, new) copy(new%values)
    !$acc data copyin(old%values) if(mended)
    !$acc parallel loop present(old, new)
    do i = 1, n
      new%values(i) = new%values(i) + &
        old%values(i)
    end do
    !$acc end data
    !$acc end data
    print *, nint(sum(new%values))
  end subroutine
end module

program main
  use defects
  implicit none
  character(32) :: name
  integer :: argument
  do argument = 1, command_argument_count()
    call get_command_argument(argument, name)
    select case (name)
    case ('not_present'); call not_present()
    case ('partially_present'); call partially_present()
    case ('host_pointer'); call host_pointer()
    case ('past_section'); call past_section()
    case ('stale_on_device'); call stale_on_device()
    case ('stale_on_host'); call stale_on_host()
    case ('stale_scalar'); call stale_scalar()
    case ('unset_on_device'); call unset_on_device()
    case ('unset_private'); call unset_private(len_trim(name))
    case ('missing_private'); call missing_private()
    case ('update_before_wait'); call update_before_wait()
    case ('heap_overflow'); call heap_overflow()
    case ('needless_update'); call needless_update()
    case ('leaks'); call leaks()
    case ('stale_module_scalar'); call stale_module_scalar()
    case ('through_intrinsics'); call through_intrinsics()
    case ('long_clause'); call long_clause()
    case ('unset_scalar'); call unset_scalar()
    case ('continued_statement'); call continued_statement()
    case default; error stop 'no such case'
    end select
  end do
end program
