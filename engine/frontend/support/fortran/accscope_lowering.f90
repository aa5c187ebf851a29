! What lowered procedures use. Every name starts with acs_, so that none is hidden by a variable of the program's.

module accscope_intrinsics
  implicit none
  intrinsic :: aimag, allocated, associated, cmplx, conjg, huge, iand, ieor, int, ior, is_contiguous, lbound
  intrinsic :: loc, max, merge, min, shape, size
  intrinsic :: mod, minval, maxval, modulo, present, real, sqrt, storage_size, sum, transfer, ubound
end module

! `private` keeps back the names of these modules, which a program may give its variables.
module accscope_renamed
  use iso_c_binding, only: acs_address => c_ptr, acs_null => c_null_ptr, acs_point => c_f_pointer
  use openacc, only: acs_init => acc_init, acs_init_device => acc_init_device, acs_shutdown => acc_shutdown, &
    acs_shutdown_device => acc_shutdown_device, acs_set_device_type => acc_set_device_type, &
    acs_set_device_num => acc_set_device_num, acs_set_default_async => acc_set_default_async, &
    acs_get_device_type => acc_get_device_type, acs_is_on => acc_on_device
  private
  public :: acs_address, acs_null, acs_point, acs_init, acs_init_device, acs_shutdown, acs_shutdown_device
  public :: acs_set_device_type, acs_set_device_num, acs_set_default_async, acs_get_device_type, acs_is_on
end module

module accscope_lowering
  use accscope_intrinsics, only: acs_aimag => aimag, acs_allocated => allocated, acs_associated => associated, &
    acs_cmplx => cmplx, acs_conjg => conjg, acs_huge => huge, acs_iand => iand, acs_ieor => ieor, acs_int => int, &
    acs_ior => ior, acs_lbound => lbound, acs_loc => loc, acs_max => max, acs_merge => merge, acs_min => min, &
    acs_mod => mod, acs_present => present, acs_real => real, acs_bits => storage_size, acs_ubound => ubound, &
    acs_transfer => transfer, acs_is_contiguous => is_contiguous, acs_sum => sum, acs_modulo => modulo, &
    acs_sqrt => sqrt, acs_minval => minval, acs_maxval => maxval, acs_shape => shape, acs_count => size
  use accscope_renamed
  implicit none

  character(*), parameter :: acs_line_end = achar(10)//achar(0)

  ! The calls of accscope_abi.h. Addresses are 64-bit integers, which Cray pointers take.
  interface
    subroutine acs_begin(site) bind(c, name='accscope_begin')
      integer(8), value :: site
    end subroutine
    subroutine acs_async(queue) bind(c, name='accscope_async')
      integer(4), value :: queue
    end subroutine
    subroutine acs_wait_for(queue) bind(c, name='accscope_wait_for')
      integer(4), value :: queue
    end subroutine
    subroutine acs_wait_device(device) bind(c, name='accscope_wait_device')
      integer(4), value :: device
    end subroutine
    subroutine acs_wait_all() bind(c, name='accscope_wait_all')
    end subroutine
    integer(4) function acs_commit(condition) bind(c, name='accscope_commit')
      integer(4), value :: condition
    end function
    subroutine acs_end() bind(c, name='accscope_end')
    end subroutine
    integer(4) function acs_is_reference() bind(c, name='accscope_is_reference')
    end function
    subroutine acs_end_reference() bind(c, name='accscope_end_reference')
    end subroutine
    integer(8) function acs_size(level, size) bind(c, name='accscope_size')
      integer(4), value :: level
      integer(8), value :: size
    end function
    integer(4) function acs_is_readable(address, bytes) bind(c, name='accscope_is_readable')
      integer(8), value :: address, bytes
    end function
    integer(4) function acs_plan(kernel, gang_iterations, gangs, scratch_per_gang) bind(c, name='accscope_plan')
      integer(4), value :: kernel, gangs
      integer(8), value :: gang_iterations, scratch_per_gang
    end function
    integer(8) function acs_scratch(operand, slices, slice_bytes) bind(c, name='accscope_scratch')
      integer(4), value :: operand
      integer(8), value :: slices, slice_bytes
    end function
    integer(8) function acs_internal(bytes) bind(c, name='accscope_internal')
      integer(8), value :: bytes
    end function
    integer(8) function acs_snapshot(operand, data, bytes) bind(c, name='accscope_snapshot')
      integer(4), value :: operand
      !GCC$ attributes no_arg_check :: data
      integer(1) :: data(*)
      integer(8), value :: bytes
    end function
    integer(8) function acs_device_pointer(operand, address) bind(c, name='accscope_device_pointer')
      integer(4), value :: operand
      integer(8), value :: address
    end function
    integer(4) function acs_fetch(operand, to, variable, bytes) bind(c, name='accscope_fetch')
      integer(4), value :: operand
      integer(8), value :: to, variable, bytes
    end function
    subroutine acs_call(site) bind(c, name='accscope_call')
      integer(8), value :: site
    end subroutine
    integer(4) function acs_is_present(address, bytes) bind(c, name='accscope_is_present')
      integer(8), value :: address, bytes
    end function
    subroutine acs_scalar(operand, address, bits, slot, slot_bytes) bind(c, name='accscope_scalar')
      integer(4), value :: operand
      integer(8), value :: address, bits, slot, slot_bytes
    end subroutine
    subroutine acs_dimension(lower, upper) bind(c, name='accscope_dimension')
      integer(8), value :: lower, upper
    end subroutine
    subroutine acs_pointer(operand, rank, bounds, addresses, element_bits, slot, slot_bytes) &
        bind(c, name='accscope_pointer')
      integer(4), value :: operand, rank
      integer(8), intent(in) :: bounds(5, *), addresses(*)
      integer(8), value :: element_bits, slot, slot_bytes
    end subroutine

    ! These take gfortran's own descriptors. Objects, which are polymorphic or have procedures, cannot be type(*).
    subroutine acs_value(value)
      type(*), intent(in) :: value(..)
    end subroutine
    subroutine acs_array(operand, whole, lower_bounds, element_bits, slot, slot_bytes, section)
      integer(4), value :: operand
      type(*) :: whole(..), section(..)
      integer(8), intent(in) :: lower_bounds(*)
      integer(8), value :: element_bits, slot, slot_bytes
      optional :: section
    end subroutine
    subroutine acs_object_array(operand, whole, lower_bounds, element_bits, slot, slot_bytes, section)
      integer(4), value :: operand
      class(*) :: whole(..), section(..)
      integer(8), intent(in) :: lower_bounds(*)
      integer(8), value :: element_bits, slot, slot_bytes
      optional :: section
    end subroutine

    ! The helpers of accscope_print.c and accscope_lanes.c, which kernels call.
    subroutine acs_print(format, items) bind(c, name='accscope_print')
      !$acc routine seq
      character, intent(in) :: format(*)
      integer(8), intent(in) :: items(*)
    end subroutine
    pure integer(4) function acs_gang() bind(c, name='accscope_gang')
      !$acc routine seq
    end function
    subroutine acs_keep(argument) bind(c, name='accscope_keep')
      !$acc routine seq
      integer(8), value :: argument
    end subroutine
    pure integer(4) function acs_gangs() bind(c, name='accscope_gangs')
      !$acc routine seq
    end function
    pure integer(4) function acs_workers() bind(c, name='accscope_workers')
      !$acc routine seq
    end function
    pure integer(4) function acs_lanes() bind(c, name='accscope_lanes')
      !$acc routine seq
    end function
    real(8) function acs_lanes_real(own, operator, scope) bind(c, name='accscope_lanes_real')
      !$acc routine seq
      real(8), value :: own
      integer(4), value :: operator, scope
    end function
    integer(8) function acs_lanes_integer(own, operator, scope) bind(c, name='accscope_lanes_integer')
      !$acc routine seq
      integer(8), value :: own
      integer(4), value :: operator, scope
    end function
    integer(16) function acs_lanes_wide(own, operator, scope) bind(c, name='accscope_lanes_wide')
      !$acc routine seq
      integer(16), value :: own
      integer(4), value :: operator, scope
    end function
    subroutine acs_post_real(work, slot, own) bind(c, name='accscope_post_real')
      import :: acs_address
      !$acc routine seq
      type(acs_address), value :: work
      integer(4), value :: slot
      real(8), value :: own
    end subroutine
    subroutine acs_post_integer(work, slot, own) bind(c, name='accscope_post_integer')
      import :: acs_address
      !$acc routine seq
      type(acs_address), value :: work
      integer(8), value :: own
      integer(4), value :: slot
    end subroutine
    subroutine acs_post_wide(work, slot, own) bind(c, name='accscope_post_wide')
      import :: acs_address
      !$acc routine seq
      type(acs_address), value :: work
      integer(16), value :: own
      integer(4), value :: slot
    end subroutine
    integer(8) function acs_off_stack(address) bind(c, name='accscope_off_stack')
      !$acc routine seq
      integer(8), value :: address
    end function
    integer(4) function acs_last_gang(work) bind(c, name='accscope_last_gang')
      import :: acs_address
      !$acc routine seq
      type(acs_address), value :: work
    end function
    real(8) function acs_gangs_real(work, slot, operator, identity) bind(c, name='accscope_gangs_real')
      import :: acs_address
      !$acc routine seq
      type(acs_address), value :: work
      integer(4), value :: slot, operator
      real(8), value :: identity
    end function
    integer(8) function acs_gangs_integer(work, slot, operator, identity) bind(c, name='accscope_gangs_integer')
      import :: acs_address
      !$acc routine seq
      type(acs_address), value :: work
      integer(8), value :: identity
      integer(4), value :: slot, operator
    end function
    integer(16) function acs_gangs_wide(work, slot, operator, identity) bind(c, name='accscope_gangs_wide')
      import :: acs_address
      !$acc routine seq
      type(acs_address), value :: work
      integer(16), value :: identity
      integer(4), value :: slot, operator
    end function

    ! The host's call to stop at one of accscope's limits, and that of refuse.c for device code.
    subroutine acs_unsupported(variable, message) bind(c, name='accscope_unsupported')
      character, intent(in) :: variable(*), message(*)
    end subroutine
    pure subroutine acs_refuse(message) bind(c, name='accscope_refuse')
      !$acc routine seq
      character, intent(in) :: message(*)
    end subroutine

    ! That of ieee.c.
    pure subroutine acs_uses_ieee() bind(c, name='accscope_uses_ieee')
      !$acc routine seq
    end subroutine

    ! Those of accscope_routine_memory.c.
    subroutine acs_empty_stacks() bind(c, name='accscope_empty_stacks')
      !$acc routine seq
    end subroutine
    integer(8) function acs_take(bytes) bind(c, name='accscope_take')
      !$acc routine seq
      integer(8), value :: bytes
    end function
    subroutine acs_give_back(address) bind(c, name='accscope_give_back')
      !$acc routine seq
      integer(8), value :: address
    end subroutine

    ! Those of atomics.c.
    real(4) function acs_add_real4(address, own) bind(c, name='accscope_add_real4')
      !$acc routine seq
      integer(8), value :: address
      real(4), value :: own
    end function
    real(8) function acs_add_real8(address, own) bind(c, name='accscope_add_real8')
      !$acc routine seq
      integer(8), value :: address
      real(8), value :: own
    end function
    real(4) function acs_max_real4(address, own) bind(c, name='accscope_max_real4')
      !$acc routine seq
      integer(8), value :: address
      real(4), value :: own
    end function
    real(8) function acs_max_real8(address, own) bind(c, name='accscope_max_real8')
      !$acc routine seq
      integer(8), value :: address
      real(8), value :: own
    end function
    real(4) function acs_min_real4(address, own) bind(c, name='accscope_min_real4')
      !$acc routine seq
      integer(8), value :: address
      real(4), value :: own
    end function
    real(8) function acs_min_real8(address, own) bind(c, name='accscope_min_real8')
      !$acc routine seq
      integer(8), value :: address
      real(8), value :: own
    end function
  end interface
end module
