! The CUDA runtime under the names of NVIDIA's module, as far as gfortran can express it. Device memory arrives as an
! array at a device address, whose counts are in elements, or as a c_devptr, in bytes.
module cudafor
  use iso_c_binding
  ! Renamed a second time here, gfortran would now and then take it for another type.
  use openacc, only: c_devptr, c_devloc
  implicit none
  private :: error_string, device_name, property

  integer, parameter :: cuda_stream_kind = c_intptr_t, cuda_count_kind = c_size_t
  integer, parameter :: cudaCpuDeviceId = -1
  integer, parameter :: cudaMemAdviseSetReadMostly = 1, cudaMemAdviseUnsetReadMostly = 2, &
    cudaMemAdviseSetPreferredLocation = 3, cudaMemAdviseUnsetPreferredLocation = 4, &
    cudaMemAdviseSetAccessedBy = 5, cudaMemAdviseUnsetAccessedBy = 6

  type, bind(C) :: cudaEvent
    integer(c_intptr_t) :: handle
  end type

  type :: cudaDeviceProp
    character(256) :: name
    @fields cudart
  end type

  @constants cudart
  @functions cudart

  ! These differ from their namesakes in C.
  interface
    subroutine cudaProfilerStart() bind(C, name='cudaProfilerStart')
      import
    end subroutine
    subroutine cudaProfilerStop() bind(C, name='cudaProfilerStop')
      import
    end subroutine
    integer(c_int) function cudaHostRegister(hostptr, count, flags) bind(C, name='accscope_cudafor_host_register')
      import
      type(*), dimension(..) :: hostptr, count
      integer(c_int), value :: flags
    end function
    integer(c_int) function cudaMemcpy(dst, src, count, kdir) bind(C, name='accscope_cudafor_memcpy')
      import
      type(*), dimension(..) :: dst, src, count
      type(*), dimension(..), optional :: kdir
    end function
    integer(c_int) function cudaMemcpyAsync(dst, src, count, kdir, stream) &
        bind(C, name='accscope_cudafor_memcpy_async')
      import
      type(*), dimension(..) :: dst, src, count
      type(*), dimension(..), optional :: kdir, stream
    end function
    integer(c_int) function cudaMemcpyPeer(dst, dstdev, src, srcdev, count) &
        bind(C, name='accscope_cudafor_memcpy_peer')
      import
      type(*), dimension(..) :: dst, dstdev, src, srcdev, count
    end function
    integer(c_int) function cudaMemcpyPeerAsync(dst, dstdev, src, srcdev, count, stream) &
        bind(C, name='accscope_cudafor_memcpy_peer_async')
      import
      type(*), dimension(..) :: dst, dstdev, src, srcdev, count
      type(*), dimension(..), optional :: stream
    end function
    integer(c_int) function cudaMemcpy2D(dst, dpitch, src, spitch, width, height, kdir) &
        bind(C, name='accscope_cudafor_memcpy_2d')
      import
      type(*), dimension(..) :: dst, dpitch, src, spitch, width, height
      type(*), dimension(..), optional :: kdir
    end function
    integer(c_int) function cudaMemcpy2DAsync(dst, dpitch, src, spitch, width, height, kdir, stream) &
        bind(C, name='accscope_cudafor_memcpy_2d_async')
      import
      type(*), dimension(..) :: dst, dpitch, src, spitch, width, height
      type(*), dimension(..), optional :: kdir, stream
    end function
    integer(c_int) function cudaMemsetAsync(devptr, value, count, stream) bind(C, name='accscope_cudafor_memset')
      import
      type(*), dimension(..) :: devptr, value, count
      type(*), dimension(..), optional :: stream
    end function

    ! What assignments to `device` variables, and allocations of `pinned` ones, become.
    integer(c_int) function cudaAssignment(dst, src) bind(C, name='accscope_cudafor_assign')
      import
      type(*), dimension(..) :: dst, src
    end function
    subroutine cudaPinning(data, pins) bind(C, name='accscope_cudafor_pinning')
      import
      type(*), dimension(..) :: data
      integer(c_int), value :: pins
    end subroutine

    subroutine error_string(status, text, length) bind(C, name='accscope_cudafor_error_string')
      import
      integer(c_int), value :: status, length
      character(kind=c_char) :: text(*)
    end subroutine
    integer(c_int) function device_name(name, length, padding, device) bind(C, name='accscope_device_name')
      import
      character(kind=c_char) :: name(*)
      integer(c_int), value :: length, device
      character(kind=c_char), value :: padding
    end function
    integer(c_int64_t) function property(attribute) bind(C, name='accscope_device_property')
      import
      integer(c_int), value :: attribute
    end function
  end interface

  ! Neither form blocks the host.
  interface cudaMemset
    procedure cudaMemsetAsync
  end interface

contains

  ! Two hints about managed memory, which change no result. Pages still move when they are first used.
  integer(c_int) function cudaMemAdvise(devptr, count, advice, device)
    type(*), dimension(..) :: devptr, count, advice, device
    cudaMemAdvise = cudaSuccess
  end function

  integer(c_int) function cudaMemPrefetchAsync(devptr, count, device, stream)
    type(*), dimension(..) :: devptr, count, device, stream
    cudaMemPrefetchAsync = cudaSuccess
  end function

  character(80) function cudaGetErrorString(status)
    integer(c_int), intent(in) :: status
    call error_string(status, cudaGetErrorString, int(len(cudaGetErrorString), c_int))
  end function

  integer(c_int) function cudaGetDeviceProperties(prop, device)
    type(cudaDeviceProp), intent(out) :: prop
    integer(c_int), intent(in) :: device
    cudaGetDeviceProperties = device_name(prop%name, len(prop%name, c_int), ' ', device)
    if (cudaGetDeviceProperties /= cudaSuccess) return
    @fill-fields cudart
  end function
end module
