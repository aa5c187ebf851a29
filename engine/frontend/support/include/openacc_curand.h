/* NVIDIA's name for cuRAND's device interface in OpenACC programs. */
#include <curand_kernel.h>
