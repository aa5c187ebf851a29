! The name that PGI's compilers gave to the openacc module.
module accel_lib
  use openacc
end module
