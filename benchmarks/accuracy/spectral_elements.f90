! Derivatives inside small elements, a gang to each.
program spectral_elements
  implicit none
  integer, parameter :: p = 8, elements = 5000
  real(8), allocatable :: u(:,:,:,:), w(:,:,:,:)
  real(8) :: d(p,p), s
  integer :: e, i, j, k, l, r
  allocate(u(p,p,p,elements), w(p,p,p,elements))
  d = reshape([(sin(real(i, 8)), i = 1, p*p)], [p, p])
  do e = 1, elements
    u(:,:,:,e) = mod(e, 13)
  end do
  !$acc data copyin(u, d) copyout(w)
  do r = 1, 4
    !$acc parallel loop gang
    do e = 1, elements
      !$acc loop vector collapse(3) private(s)
      do k = 1, p
        do j = 1, p
          do i = 1, p
            s = 0
            do l = 1, p
              s = s + d(i,l)*u(l,j,k,e) + d(j,l)*u(i,l,k,e) + d(k,l)*u(i,j,l,e)
            end do
            w(i,j,k,e) = s
          end do
        end do
      end do
    end do
  end do
  !$acc end data
  print '(f10.5)', w(2,3,4,5)
end program
