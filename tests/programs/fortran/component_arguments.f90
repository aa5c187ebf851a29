! Arrays of components are passed to procedures that work on them where they lie on the device.
module scaling
  implicit none
  type cell
    real(8) :: mass, speed(2)
    integer :: tag
  end type
  type mesh
    type(cell), allocatable :: cells(:, :)
  end type
contains
  subroutine twice(a)
    real(8), intent(inout) :: a(:)
    integer :: i
    !$acc parallel loop
    do i = 1, size(a)
      a(i) = 2*a(i)
    end do
  end subroutine

  integer function raised(a, by)
    integer, intent(inout) :: a(:, :)
    integer, intent(in) :: by
    integer :: i, j
    !$acc parallel loop collapse(2) present(a)
    do j = 1, size(a, 2)
      do i = 1, size(a, 1)
        a(i, j) = a(i, j) + by*i + j
      end do
    end do
    raised = size(a)
  end function
end module

program component_arguments
  use scaling
  implicit none
  type(cell), target :: row(0:9)
  type(mesh) :: grid
  real(8), pointer :: masses(:)
  integer :: i, count
  row = [(cell(i, [2, 3], 4), i=1, 10)]
  allocate (grid%cells(4, -1:3), source=cell(1, [2, 3], 0))
  masses => row%mass
  !$acc data copy(row, grid%cells)
  call twice(row%mass)
  call twice(row(1:8:3)%speed(2))
  call twice(row(5:5)%speed(1))
  call twice(row(5:4)%speed(1))
  call twice(masses(2:))
  associate (first => row%speed(1))
    call twice(first)
  end associate
  call twice(grid%cells(2, :)%mass)
  count = raised(grid%cells%tag, 10)
  if (raised(grid%cells(2:3, ::2)%tag, 100) > 0) count = count + 1
  !$acc end data
  print '(10f6.1)', row%mass, row%speed(1), row%speed(2), grid%cells%mass
  print '(4i5)', grid%cells%tag, count
end program
