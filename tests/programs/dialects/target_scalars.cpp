// A scalar that `map` names with its namespace is not firstprivate.
#include <cstdio>

namespace stats {
int hits = 0;
}

int main() {
#pragma omp target teams distribute parallel for map(tofrom: stats::hits)
  for (int i = 0; i < 64; i++) {
#pragma omp atomic
    stats::hits += 1;
  }
  std::printf("%d\n", stats::hits);
}
