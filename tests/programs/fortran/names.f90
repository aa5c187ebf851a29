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

  subroutine on_device(n, x, factor)
    real :: x(n)
    real, optional :: factor
    !$acc parallel loop deviceptr(x)
    do i = 1, n
      x(i) = x(i) + n
      if (present(factor)) x(i) = x(i)*factor
    end do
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

  ! `parallel` takes a scalar from the host, and `kernels` from the device.
  !$acc enter data copyin(level)
  level = 7
  !$acc parallel loop ! shares a scalar with an internal procedure
  do i = 1, 50
    a(i,1) = level + k
  end do
  !$acc update device(level)
  !$acc serial present(level)
  level = level + 1
  !$acc end serial
  !$acc kernels
  a(1,2) = level
  !$acc end kernels
  !$acc exit data delete(level)
  call show()
contains
  subroutine show()
    print *, nint(a(1,1:2)) - k
  end subroutine
end program
