! Spins that flip by chance, with a generator's state at each site.
program ising
  implicit none
  integer, parameter :: n = 1024
  integer, allocatable :: spin(:,:)
  integer(8), allocatable :: state(:,:)
  integer :: i, j, sweep, energy
  allocate(spin(n,n), state(n,n))
  spin = 1
  do concurrent (i = 1:n, j = 1:n)
    state(i,j) = 7919_8*i + 104729_8*j
  end do
  !$acc data copy(spin) copyin(state)
  do sweep = 1, 8
    !$acc parallel loop collapse(2) private(energy)
    do j = 1, n
      do i = 1, n
        if (mod(i + j + sweep, 2) == 0) then
          energy = spin(i,j)*(spin(mod(i, n)+1,j) + spin(modulo(i-2, n)+1,j) + spin(i,mod(j, n)+1) + spin(i,modulo(j-2, n)+1))
          state(i,j) = mod(48271*state(i,j), 2147483647_8)
          if (state(i,j) < 2147483647*exp(-0.8d0*energy)) spin(i,j) = -spin(i,j)
        end if
      end do
    end do
  end do
  !$acc end data
  print '(i0)', sum(spin)
end program
