! NVIDIA's compilers compare logicals with == and /=. A source that does so is given this module.
module accscope_logicals
  implicit none
  private
  public :: operator(==), operator(/=)

  interface operator(==)
    module procedure same
  end interface
  interface operator(/=)
    module procedure different
  end interface
contains
  elemental logical function same(left, right)
    !$acc routine seq
    logical, intent(in) :: left, right
    same = left .eqv. right
  end function

  elemental logical function different(left, right)
    !$acc routine seq
    logical, intent(in) :: left, right
    different = left .neqv. right
  end function
end module
