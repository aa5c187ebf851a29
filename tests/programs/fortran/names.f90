! Names that stand for other variables, and variables that nothing declares.
module shapes
  type base
    integer :: n = 50
    real, allocatable :: u(:)
  end type
  type, extends(base) :: child
    real, allocatable :: v(:)
  end type
  type model
    type(base) :: levels(2)
    real :: step = 0.5
  end type
contains
  subroutine double(object)
    class(base) :: object
    select type (object)
    type is (child)
      !$acc parallel loop copyin(object, object%v) copy(object%u)
      do i = 1, object%n
        object%u(i) = 2*object%v(i)
      end do
    end select
  end subroutine

  subroutine on_device(n, x)
    real :: x(n)
    !$acc kernels deviceptr(x)
    x = x + n
    !$acc end kernels
  end subroutine
end module

subroutine scale(x, i)
  !$acc routine seq
  common /factors/ alpha, beta(4)
  !$acc declare create(/factors/)
  x = alpha*i + beta(2)
end subroutine

program names
  use shapes
  common /factors/ alpha, beta(4)
  !$acc declare create(/factors/)
  type(child) :: c
  type(model) :: m
  real :: a(50,4)
  allocate(c%u(50), c%v(50), m%levels(2)%u(50), source=3.0)
  call double(c)

  level = 2
  !$acc kernels
  m%levels(level)%u = m%levels(level)%u + c%u
  !$acc end kernels
  associate (fine => m%levels(2), rate => 4*m%step)
    !$acc parallel loop copy(fine, fine%u)
    do i = 1, fine%n
      fine%u(i) = fine%u(i)*rate
    end do
  end associate
  print *, sum(m%levels(2)%u)

  alpha = 2
  beta = 3
  !$acc data create(a)
  !$acc update device(/factors/)
  !$acc kernels
  !$acc loop independent
  do i = 1, 50
    call scale(a(i,1), i)
  end do
  do k = 2, 4
    a(:,k) = a(:,k-1)
    if (k == 3) exit
  end do
  !$acc end kernels
  !$acc host_data use_device(a)
  call on_device(50, a(1,2))
  !$acc end host_data
  !$acc update self(a(:,1:3))
  !$acc end data
  print *, sum(a(:,1:3)), k
end program
