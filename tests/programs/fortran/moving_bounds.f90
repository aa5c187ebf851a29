! Bounds and arguments that must be read at the right moment. It must print what a serial build prints.
module moving_bounds_parts
contains
  integer function total(column)
    integer, contiguous :: column(:)
    total = sum(column)
  end function

  function reversed(column)
    integer, contiguous, intent(in) :: column(:)
    integer :: reversed(size(column))
    reversed = column(size(column):1:-1)
  end function

  pure subroutine through_scratch(scratch, value)
    integer, intent(out) :: scratch(2)
    integer, intent(inout) :: value
    scratch = [value, 2*value]
    value = sum(scratch)
  end subroutine

  subroutine on_the_host(table, row)
    integer :: table(:, :), row(:)
    i = 1
    row = [(total(table(:, i)), i=1, size(row))]
    where (table(:, 1) > 3) row = reversed(row)
  end subroutine
end module

program moving_bounds
  use moving_bounds_parts
  integer :: table(40, 40), row(40), next(40), window(42), scratch(2), last
  table = reshape([(mod(i*i, 17), i=1, 1600)], shape(table))
  call on_the_host(table, row)
  last = 10
  !$acc parallel loop reduction(+:last)
  do i = 1, last
    last = last + row(i)
  end do
  next = 1
  !$acc parallel loop gang
  do j = 1, 40
    !$acc loop vector
    do i = next(j), 40
      table(i, j) = table(i, j) + j
      if (i == 1) next(j) = 41
    end do
  end do
  !$acc kernels
  do concurrent(i=1:40)
    call through_scratch(scratch, row(i))
  end do
  do concurrent(i=1:40)
    do j = 0, 2
      window(i + j) = row(i) + j
    end do
    row(i) = window(i) + window(i + 2)
  end do
  !$acc end kernels
  print *, last, sum(table), sum(row*[(i, i=1, 40)]), sum(next)
end program
