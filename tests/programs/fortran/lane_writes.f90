! Lanes that write globals, associate names and complex sums. It must print what a serial build prints.
module device_routines
  implicit none
  integer :: clipped = 0, bad_cell = 0
  !$acc declare copyin(clipped, bad_cell)
contains
  subroutine clip(column)
    !$acc routine vector
    real :: column(40)
    integer :: i
    !$acc loop vector
    do i = 1, 40
      if (column(i) > 1) then
        column(i) = 1
        !$acc atomic update
        clipped = clipped + 1
      end if
    end do
  end subroutine

  subroutine check(cells)
    !$acc routine gang
    real :: cells(400)
    integer :: i
    !$acc loop gang vector
    do i = 1, 400
      if (cells(i) < 0) bad_cell = i
    end do
  end subroutine

  subroutine reverse(column)
    !$acc routine vector
    real :: column(40), work(40,2)
    integer :: i
    associate (flux => work(:,1))
      !$acc loop vector
      do i = 1, 40
        flux(i) = i*column(i)
      end do
      !$acc loop vector
      do i = 1, 40
        column(i) = flux(41 - i)
      end do
    end associate
  end subroutine
end module

module cases
  use device_routines
  implicit none
  type workspace
    real :: flux(40)
    complex(8) :: amplitude
  end type
contains
  subroutine a_module_counter_in_a_vector_routine
    real :: a(40,30)
    integer :: j
    a = 2
    !$acc parallel loop gang
    do j = 1, 30
      call clip(a(:,j))
    end do
    !$acc update self(clipped)
    print *, 'a module counter in a vector routine', clipped, sum(a)
  end subroutine

  subroutine a_module_flag_in_a_gang_routine
    real :: a(400)
    a = 2
    a(7) = -1
    !$acc parallel num_gangs(4)
    call check(a)
    !$acc end parallel
    !$acc update self(bad_cell)
    print *, 'a module flag in a gang routine', bad_cell
  end subroutine

  subroutine an_associate_of_a_routines_array
    real :: a(40,3)
    integer :: j
    a = 1
    !$acc parallel loop gang
    do j = 1, 3
      call reverse(a(:,j))
    end do
    print *, 'an associate of a routine''s array', sum(a), a(1,1)
  end subroutine

  subroutine an_associate_of_a_workers_component
    real :: a(4,3)
    integer :: i, j, k
    !$acc parallel loop gang
    do k = 1, 3
      !$acc loop worker
      do j = 1, 4
        block
          type(workspace) :: w
          associate (flux => w%flux)
            !$acc loop vector
            do i = 1, 40
              flux(i) = i*j + k
            end do
          end associate
          a(j,k) = w%flux(40)
        end block
      end do
    end do
    print *, 'an associate of a worker''s component', sum(a)
  end subroutine

  subroutine a_complex_atomic_with_a_wider_term
    complex :: z(4)
    complex(8) :: w(64)
    integer :: i
    z = 0
    w = (1d0, 2d0)
    !$acc parallel loop
    do i = 1, 64
      !$acc atomic update
      z(mod(i, 4) + 1) = z(mod(i, 4) + 1) + w(i)
    end do
    print *, 'a complex atomic with a wider term', z(1)
  end subroutine

  subroutine a_complex_atomic_on_a_private_component
    type(workspace) :: w
    complex(8) :: sums(3)
    integer :: i, j
    !$acc parallel loop gang private(w%amplitude)
    do j = 1, 3
      w%amplitude = 0
      !$acc loop vector
      do i = 1, 64
        !$acc atomic update
        w%amplitude = w%amplitude + (1d0, 2d0)
      end do
      sums(j) = w%amplitude
    end do
    print *, 'a complex atomic on a private component', sums(1)
  end subroutine
end module

program lane_writes
  use cases
  implicit none
  call a_module_counter_in_a_vector_routine
  call a_module_flag_in_a_gang_routine
  call an_associate_of_a_routines_array
  call an_associate_of_a_workers_component
  call a_complex_atomic_with_a_wider_term
  call a_complex_atomic_on_a_private_component
end program
