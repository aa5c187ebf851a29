/* Rank 1 has three times the work of rank 0. */
#include <mpi.h>
#include <openacc.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv) {
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  acc_set_device_num(rank % acc_get_num_devices(acc_device_nvidia), acc_device_nvidia);
  const int n = 100000 * (1 + 2 * rank);
  double *cells = malloc(n * sizeof *cells), own = 0, total = 0;
#pragma acc parallel loop copyout(cells[0:n]) reduction(+:own)
  for (int i = 0; i < n; i++) own += cells[i] = 1 + rank;
  MPI_Reduce(&own, &total, 1, MPI_DOUBLE, MPI_SUM, 0, MPI_COMM_WORLD);
  if (rank == 0) printf("%g\n", total);
  free(cells);
  return MPI_Finalize();
}
