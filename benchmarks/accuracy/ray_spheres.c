// The nearest of some spheres along each pixel's ray.
#include "fill.h"

typedef struct {
  float x, y, z, radius;
} Sphere;

int main(void) {
  const int side = 1024, count = 60;
  Sphere *spheres = (Sphere *)floats(4 * count);
  unsigned char *pixels = malloc(side * side);
  for (int r = 0; r < REPEATS; r++) {
#pragma acc parallel loop collapse(2) copyin(spheres[0:count]) copyout(pixels[0:side*side])
    for (int row = 0; row < side; row++)
      for (int column = 0; column < side; column++) {
        float nearest = 0;
#pragma acc loop seq
        for (int s = 0; s < count; s++) {
          float dx = column / 1024.0f - spheres[s].x, dy = row / 1024.0f - spheres[s].y;
          float inside = 0.04f * spheres[s].radius - dx * dx - dy * dy;
          if (inside > 0) nearest = fmaxf(nearest, spheres[s].z + sqrtf(inside));
        }
        pixels[row * side + column] = 200 * nearest;
      }
  }
  printf("%d\n", pixels[side * 500 + 300] / 8);
}
