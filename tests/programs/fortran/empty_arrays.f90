! Directives on arrays with no elements, as a rank that owns no cells has.
module cells
  type patch
    real, pointer :: values(:, :)
    real, allocatable :: weights(:)
  end type
contains
  subroutine count(a)
    real :: a(:, :)
    print *, size(a)
  end subroutine

  subroutine step(shaped, sized, own, n)
    real :: shaped(:, :), sized(n, 3), total
    type(patch) :: own
    total = 0
    !$acc data copy(shaped, sized, own, own%values, own%weights)
    !$acc update device(shaped, sized(1:n, :), own%values)
    !$acc host_data use_device(shaped, sized, own%values)
    call count(shaped)
    call count(sized)
    call count(own%values)
    !$acc end host_data
    associate (weights => own%weights)
      !$acc parallel loop reduction(+:total)
      do i = 1, n
        total = total + weights(i) + shaped(i, 1)
      end do
    end associate
    !$acc end data
    print *, total
  end subroutine
end module

use cells
real, allocatable :: a(:, :), b(:, :)
type(patch) :: own
do n = 0, 2, 2
  allocate(a(10:9 + n, 3), b(n, 3), own%values(10:9 + n, 3), source=1.0)
  allocate(own%weights(n), source=2.0)
  call step(a, b, own, n)
  deallocate(a, b, own%values, own%weights)
end do
end
