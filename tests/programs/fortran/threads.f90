! OpenMP threads that each run compute constructs: their own, and one in a procedure.
program threads
  implicit none
  integer :: t, a(100,4), offsets(0:99)
  !$omp parallel do num_threads(2) private(offsets)
  do t = 1, 4
    call fill(a(:,t), t)
    offsets = t
    !$acc kernels copy(a(:,t))
    a(:,t) = a(:,t) + offsets
    !$acc end kernels
  end do
  !$ print '(a)', 'with OpenMP'
  print '(i0)', sum(a)
contains
  subroutine fill(column, t)
    integer :: column(:), t, i
    !$acc parallel loop async(t) copyout(column)
    do i = 1, size(column)
      column(i) = t
    end do
    !$acc wait(t)
  end subroutine
end program
