! Declarations, hints and constructs in and around regions. It must print what a serial build prints.
module cases
  implicit none
  type extent
    integer :: n
  end type
  type grid
    real, pointer :: p(:)
  end type
  type model
    type(grid) :: grid
    real, pointer :: p(:)
  end type
contains
  subroutine bounds_after_a_component(e, rising, falling)
    type(extent), intent(in) :: e
    real :: rising(e%n,3,5), falling(e%n,5,2)
    rising = 0
    falling = 0
    !$acc kernels
    rising = 1
    falling = falling + 1
    !$acc end kernels
    print *, 'bounds after a component', sum(rising), sum(falling)
  end subroutine

  subroutine a_component_named_as_its_type
    type(model) :: m
    real, target :: a(201)
    integer :: i
    a = 0
    m%grid%p => a(1:200)
    m%p => a(2:201)
    !$acc data copy(a) copyin(m) attach(m%p, m%grid%p)
    !$acc kernels
    do i = 1, 200
      m%p(i) = m%grid%p(i) + 1
    end do
    !$acc end kernels
    !$acc end data
    print *, 'a component named as its type', a(201)
  end subroutine

  subroutine a_substring_of_a_literal
    real :: a(10)
    integer :: k
    a = 0
    do k = 1, 3
      if ('xyz'(k:k) == 'y') then
        !$acc kernels
        a = a + k
        !$acc end kernels
      end if
    end do
    print *, 'a substring of a literal', sum(a)
  end subroutine

  subroutine a_hint_inside_kernels
    real :: a(50,50)
    integer :: i, j
    !$acc kernels
    do j = 1, 50
      !GCC$ unroll 4
      do i = 1, 50
        a(i,j) = i + j
      end do
    end do
    !$acc end kernels
    print *, 'a hint inside kernels', sum(a)
  end subroutine

  subroutine a_hint_before_a_directive
    real :: a(50)
    integer :: i
    !GCC$ ivdep
    !$acc parallel loop
    do i = 1, 50
      a(i) = i
    end do
    print *, 'a hint before a directive', sum(a)
  end subroutine

  subroutine an_associate_of_a_sum
    real :: a(4096)
    a = 1
    !$acc parallel
    associate (total => sum(a))
      a = a/total
    end associate
    !$acc end parallel
    print *, 'an associate of a sum', sum(a)
  end subroutine

  subroutine a_block_array_sized_in_kernels
    real :: a(10)
    integer :: n, i
    n = 1
    a = 0
    !$acc kernels
    n = 5
    do i = 1, 10
      a(i) = i
    end do
    block
      real :: work(n)
      work = 2
      a(1) = sum(work)
    end block
    !$acc end kernels
    print *, 'a block array sized in kernels', a(1), n
  end subroutine

  subroutine a_search_in_an_openmp_region
    real :: a(100)
    integer :: k
    a = 0
    a(37) = 1
    k = 0
    !$omp parallel num_threads(1)
    !$acc kernels
    do k = 1, 100
      if (a(k) > 0) exit
    end do
    !$acc end kernels
    !$omp end parallel
    print *, 'a search in an OpenMP region', k
  end subroutine
end module

program constructs
  use cases
  implicit none
  real :: rising(40,3,5), falling(40,5,2)
  call bounds_after_a_component(extent(40), rising, falling)
  call a_component_named_as_its_type
  call a_substring_of_a_literal
  call a_hint_inside_kernels
  call a_hint_before_a_directive
  call an_associate_of_a_sum
  call a_block_array_sized_in_kernels
  call a_search_in_an_openmp_region
end program
