// A separable Gaussian blur of an image.
#include "fill.h"

int main(void) {
  const int w = 1920, h = 1080, reach = 4;
  float *image = floats(w * h), *rows = malloc(w * h * sizeof *rows), *out = calloc(w * h, sizeof *out), weight[9];
  for (int k = -reach; k <= reach; k++) weight[k + reach] = expf(-k * k / 8.0f) / 4.9f;
#pragma acc data copyin(image[0:w*h], weight) create(rows[0:w*h]) copyout(out[0:w*h])
  for (int r = 0; r < REPEATS; r++) {
#pragma acc parallel loop collapse(2)
    for (int y = 0; y < h; y++)
      for (int x = 0; x < w; x++) {
        float sum = 0;
        for (int k = -reach; k <= reach; k++) sum += weight[k + reach] * image[y * w + (x + k + w) % w];
        rows[y * w + x] = sum;
      }
#pragma acc parallel loop collapse(2)
    for (int y = 0; y < h; y++)
      for (int x = 0; x < w; x++) {
        float sum = 0;
        for (int k = -reach; k <= reach; k++) sum += weight[k + reach] * rows[(y + k + h) % h * w + x];
        out[y * w + x] = sum;
      }
  }
  printf("%.3f\n", out[5000]);
}
