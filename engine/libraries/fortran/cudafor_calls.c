/* The calls of module cudafor that count in elements, and so need their arrays' descriptors. */
#include "descriptors.h"
#include <cuda_runtime_api.h>
#include <stdlib.h>
#include <string.h>

static cudaStream_t stream_of(Argument value) { return (cudaStream_t)integer(value); }

/* A c_ptr or c_devptr stands for the bytes that it points to, and anything else for its own elements. */
static int is_pointer(Argument data) { return data->rank == 0 && data->type == CFI_type_cptr; }

static void *address(Argument data) { return is_pointer(data) ? *(void **)data->base_addr : data->base_addr; }

static size_t bytes(Argument data, Argument count) { return integer(count) * (is_pointer(data) ? 1 : data->elem_len); }

/* The direction is taken from the addresses, as CUDA Fortran takes it from the declarations. */
int accscope_cudafor_memcpy(Argument to, Argument from, Argument count, Argument kdir) {
  (void)kdir;
  return cudaMemcpy(address(to), address(from), bytes(is_pointer(to) ? from : to, count), cudaMemcpyDefault);
}

/* The direction may be left out before the stream, which alone has 8 bytes. */
int accscope_cudafor_memcpy_async(Argument to, Argument from, Argument count, Argument kdir, Argument stream) {
  if (!stream && kdir && kdir->elem_len == 8) stream = kdir;
  size_t size = bytes(is_pointer(to) ? from : to, count);
  return cudaMemcpyAsync(address(to), address(from), size, cudaMemcpyDefault, stream_of(stream));
}

int accscope_cudafor_memcpy_peer(Argument to, Argument to_device, Argument from, Argument from_device, Argument count) {
  size_t size = bytes(is_pointer(to) ? from : to, count);
  return cudaMemcpyPeer(address(to), integer(to_device), address(from), integer(from_device), size);
}

int accscope_cudafor_memcpy_peer_async(Argument to, Argument to_device, Argument from, Argument from_device,
                                       Argument count, Argument stream) {
  size_t size = bytes(is_pointer(to) ? from : to, count);
  return cudaMemcpyPeerAsync(address(to), integer(to_device), address(from), integer(from_device), size,
                             stream_of(stream));
}

int accscope_cudafor_memcpy_2d(Argument to, Argument to_pitch, Argument from, Argument from_pitch, Argument width,
                               Argument height, Argument kdir) {
  (void)kdir;
  Argument typed = is_pointer(to) ? from : to;
  return cudaMemcpy2D(address(to), bytes(typed, to_pitch), address(from), bytes(typed, from_pitch), bytes(typed, width),
                      integer(height), cudaMemcpyDefault);
}

int accscope_cudafor_memcpy_2d_async(Argument to, Argument to_pitch, Argument from, Argument from_pitch, Argument width,
                                     Argument height, Argument kdir, Argument stream) {
  if (!stream && kdir && kdir->elem_len == 8) stream = kdir;
  Argument typed = is_pointer(to) ? from : to;
  return cudaMemcpy2DAsync(address(to), bytes(typed, to_pitch), address(from), bytes(typed, from_pitch),
                           bytes(typed, width), integer(height), cudaMemcpyDefault, stream_of(stream));
}

/* Sets whole elements. A value whose bytes differ is copied from the host. */
int accscope_cudafor_memset(Argument to, Argument value, Argument count, Argument stream) {
  const char *element = value->base_addr;
  size_t size = bytes(to, count), step = value->elem_len;
  if (is_pointer(to) || memcmp(element, element + 1, step - 1) == 0)
    return stream ? cudaMemsetAsync(address(to), *element, size, stream_of(stream))
                  : cudaMemset(address(to), *element, size);
  if (step != to->elem_len) return cudaErrorInvalidValue;
  char *filled = malloc(size);
  if (!filled) return cudaErrorMemoryAllocation;
  for (size_t at = 0; at < size; at += step) memcpy(filled + at, element, step);
  int status = cudaMemcpyAsync(address(to), filled, size, cudaMemcpyHostToDevice, stream_of(stream));
  free(filled);
  return status;
}

int accscope_cudafor_host_register(Argument host, Argument count, int flags) {
  return cudaHostRegister(address(host), bytes(host, count), flags);
}

/* Fortran pads with blanks. */
void accscope_cudafor_error_string(int status, char *text, int length) {
  const char *words = cudaGetErrorString(status);
  memset(text, ' ', length);
  memcpy(text, words, strnlen(words, length));
}

static size_t elements(Argument data) {
  size_t count = 1;
  for (int at = 0; at < data->rank; at++) count *= data->dim[at].extent > 0 ? data->dim[at].extent : 0;
  return count;
}

/* How many elements lie side by side, from the start of each run. */
static size_t run(Argument data) {
  size_t count = 1;
  for (int at = 0; at < data->rank && data->dim[at].sm == (CFI_index_t)(count * data->elem_len); at++)
    count *= data->dim[at].extent;
  return count;
}

static char *element(Argument data, size_t index) {
  char *place = data->base_addr;
  for (int at = 0; at < data->rank; index /= data->dim[at++].extent)
    place += (CFI_index_t)(index % data->dim[at].extent) * data->dim[at].sm;
  return place;
}

/* `to = from`, where one side is a device address. Both have one shape, so the shorter run divides the longer. */
int accscope_cudafor_assign(Argument to, Argument from) {
  size_t count = elements(to), step = run(to) < run(from) ? run(to) : run(from);
  if (to->type != from->type || to->elem_len != from->elem_len || (from->rank && elements(from) != count))
    return cudaErrorInvalidValue;
  int status = cudaSuccess;
  for (size_t at = 0; at < count && status == cudaSuccess; at += step)
    status = cudaMemcpy(element(to, at), element(from, at), step * to->elem_len, cudaMemcpyDefault);
  return status;
}

/* For a `pinned` variable, after `allocate` and before `deallocate`. As with NVIDIA's, it works on if pinning fails. */
void accscope_cudafor_pinning(Argument data, int pins) {
  size_t size = elements(data) * data->elem_len;
  if (size) (void)(pins ? cudaHostRegister(data->base_addr, size, 0) : cudaHostUnregister(data->base_addr));
}
