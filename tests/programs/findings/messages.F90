! Defects in exchanges between two MPI ranks; -DFIXED mends them all.
program messages
  use mpi_f08
  implicit none
#ifdef FIXED
  logical, parameter :: mended = .true.
#else
  logical, parameter :: mended = .false.
#endif
  integer, parameter :: n = 200
  real(8) :: unsent(n), unreceived(n), direct(n), summed(n), halos(3)
  integer :: rank, i

  call mpi_init()
  call mpi_comm_rank(mpi_comm_world, rank)
  unsent = 0; unreceived = 0; summed = 0
  !$acc data create(unsent, unreceived, direct, summed)
  !$acc parallel loop
  do i = 1, n
    unsent(i) = i + n*rank
    unreceived(i) = i + n*rank
    summed(i) = rank*n + 0.5
  end do

  !$acc update self(unsent(1:1)) if(mended)
  call swap_halos(unsent, 1 - rank)
  !$acc update device(unsent(n:n))

  !$acc update self(unreceived(1:1))
  call swap_halos(unreceived, 1 - rank)
  !$acc update device(unreceived(n:n)) if(mended)

  !$acc parallel loop async(1)
  do i = 1, n
    direct(i) = i + n*rank
  end do
  !$acc wait(1) if(mended)
  !$acc host_data use_device(direct)
  call swap_halos(direct, 1 - rank)
  !$acc end host_data
  !$acc wait

  !$acc update self(summed(1:1)) if(mended)
  call mpi_allreduce(mpi_in_place, summed, 1, mpi_real8, mpi_sum, mpi_comm_world)

  !$acc serial copyout(halos)
  halos(1) = unsent(n)
  halos(2) = unreceived(n)
  halos(3) = direct(n)
  !$acc end serial
  if (rank == 0) print '(*(i0,:," "))', nint(halos), nint(summed(1))
  !$acc end data
  call mpi_finalize()
contains
  subroutine swap_halos(a, other)
    integer, intent(in) :: other
    real(8), asynchronous :: a(n)
    type(mpi_request) :: request
    call mpi_irecv(a(n), 1, mpi_real8, other, 0, mpi_comm_world, request)
    call mpi_send(a(1), 1, mpi_real8, other, 0, mpi_comm_world)
    call mpi_wait(request, mpi_status_ignore)
  end subroutine
end program
