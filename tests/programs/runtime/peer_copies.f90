! Each device sends a row of its own to the other, by CUDA's calls for peers.
program peer_copies
  use cudafor
  use openacc
  implicit none
  integer :: sent(100), received(100), device, i, linked
  type(c_devptr) :: from(0:1), to(0:1)
  do device = 0, 1
    !$acc set device_num(device)
    sent = [(i + 1000*device, i=1, 100)]
    !$acc enter data copyin(sent) create(received)
    from(device) = acc_deviceptr(sent)
    to(device) = acc_deviceptr(received)
  end do
  print '(i0, 1x, i0)', cudaMemcpyPeer(to(0), 0, from(1), 1, 400), cudaMemcpyPeerAsync(to(1), 1, from(0), 0, 400)
  print '(i0, 1x, i0)', cudaMemcpyPeer(to(0), 0, from(1), 2, 400), cudaDeviceCanAccessPeer(linked, 0, 1)
  do device = 0, 1
    !$acc set device_num(device)
    !$acc exit data copyout(received) delete(sent)
    print '(i0, 1x, i0)', sum(received), linked
  end do
end program
