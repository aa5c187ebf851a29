// Distances on a sphere, in a pipeline of chunks on two queues.
#include "fill.h"

int main(void) {
  const int chunk = 1 << 18, chunks = 8, n = chunk * chunks;
  double *latitude = doubles(n), *longitude = doubles(n + 1), *distance = doubles(n);
#pragma acc data create(latitude[0:n], longitude[0:n], distance[0:n])
  {
    for (int c = 0; c < chunks; c++) {
#pragma acc update device(latitude[c*chunk:chunk], longitude[c*chunk:chunk]) async(c % 2)
#pragma acc parallel loop async(c % 2)
      for (int i = c * chunk; i < (c + 1) * chunk; i++) {
        double north = sin((latitude[i] - 0.9) / 2), east = sin(longitude[i] / 2);
        distance[i] = 12742 * asin(sqrt(north * north + 0.62 * cos(latitude[i]) * east * east));
      }
#pragma acc update self(distance[c*chunk:chunk]) async(c % 2)
    }
#pragma acc wait
  }
  printf("%.3f\n", distance[n - 1]);
}
