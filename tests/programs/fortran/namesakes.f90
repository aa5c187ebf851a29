! A component named like its type, and two modules' procedures of one name and different levels.
module fields
  type :: grid
    real(8), allocatable :: x(:)
  end type
  type :: model
    type(grid) :: grid
  end type
contains
  subroutine update(a, n)
    !$acc routine gang
    integer :: n, i
    real(8) :: a(n)
    !$acc loop gang vector
    do i = 1, n
      a(i) = a(i) * 2
    end do
  end subroutine
end module

module cells
  interface bump
    module procedure update
  end interface
contains
  subroutine update(x)
    !$acc routine seq
    real(8), intent(inout) :: x
    x = x + 1
  end subroutine
end module

program namesakes
  use fields, only: model, double => update
  use cells
  type(model) :: s
  real(8) :: a(200)
  integer :: i
  a = 1
  allocate (s%grid%x(50))
  s%grid%x = 0
  !$acc parallel loop
  do i = 1, 200
    call bump(a(i))
  end do
  !$acc parallel num_gangs(4)
  call double(a, 200)
  !$acc end parallel
  !$acc parallel loop
  do i = 1, 50
    s%grid%x(i) = i
  end do
  print *, sum(a), sum(s%grid%x)
end program
