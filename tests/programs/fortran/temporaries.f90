! One temporary in each of the ways that people write them. Each construct has 40 iterations.
module columns
  implicit none
contains
  subroutine automatic(n, k, total)
    !$acc routine vector
    integer, value :: n, k
    real(8) :: total, t(n,2)
    t(:,1) = k
    t(:,2) = t(n:1:-1,1) + 1
    total = total + sum(t)
  end subroutine

  subroutine all_styles(n, r)
    integer :: n, i, k
    real(8) :: r(40), plane(0:n,-1:1)
    real(8), allocatable :: work(:), own(:), assigned(:)
    allocate(work(n), source=2d0)
    !$acc parallel loop gang firstprivate(work)
    do k = 1, 40
      work(1) = k
      r(k) = work(1) + work(n)
    end do
    !$acc parallel loop gang private(plane)
    do k = 1, 40
      plane = k
      r(k) = r(k) + sum(plane(:,-1)*plane(n:0:-1,1))
    end do
    !$acc kernels loop independent gang private(assigned)
    do k = 1, 40
      assigned = [(i*k, i = 1, n)]
      r(k) = r(k) + assigned(n)
    end do
    !$acc parallel loop gang private(own)
    do k = 1, 40
      allocate(own(n))
      own(:) = k
      r(k) = r(k) + sum(own)
      deallocate(own)
    end do
    !$acc parallel loop gang ! in a block
    do k = 1, 40
      block
        real(8) :: b(n)
        b = k
        r(k) = r(k) + sum(b)
      end block
    end do
    !$acc parallel loop gang ! in a routine
    do k = 1, 40
      call automatic(n, k, r(k))
    end do
  end subroutine
end module

program temporaries
  use columns
  real(8) :: r(40)
  call all_styles(50 + command_argument_count(), r)
  print *, sum(r)
end program
