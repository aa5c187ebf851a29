// Namespaces, closures, containers and members, with only the clauses that NVIDIA's compilers need.
#include "check.h"
#include <complex>
#include <numeric>
#include <vector>

namespace coarse {
const int n = 10;
double cells[n];
void fill();
}
namespace fine {
double n = 0.5, *cells;
}
void coarse::fill() {
#pragma acc parallel loop
  for (int i = 0; i < n; i++) cells[i] = i + fine::n;
}

template <int Lanes, class Body> void for_all(int count, Body body) {
#pragma acc parallel loop vector_length(Lanes)
  for (int i = 0; i < count; i++) body(i);
}

struct Lattice {
  static constexpr int weights[3] = {1, 2, 4};
  static const int offsets[2];
};
const int Lattice::offsets[2] = {0, 10};
int weigh(int i) { return Lattice::weights[i % 3] + Lattice::offsets[i % 2]; }

struct Matrix {
  int rows, columns;
  double *entries;
  double &operator()(int i, int j) { return entries[i * columns + j]; }
  void add(double amount) {
#pragma acc parallel loop
    for (int k = 0; k < rows * columns; k++) entries[k] += amount;
  }
#pragma acc routine vector
  double row_sum(int i) const {
    double sum = 0;
#pragma acc loop vector reduction(+:sum)
    for (int j = 0; j < columns; j++) sum += entries[i * columns + j];
    return sum;
  }
#pragma acc routine seq
  int size() const;
  explicit operator double() const {
    double sum = 0;
#pragma acc parallel loop copyin(entries[0:size()]) reduction(+:sum)
    for (int k = 0; k < size(); k++) sum += entries[k];
    return sum;
  }
};
int Matrix::size() const { return rows * columns; }

template <class Number, class Pointer> Number total(Pointer values, int count) {
  Number sum = 0;
#pragma acc parallel loop reduction(+:sum)
  for (int i = 0; i < count; i++) sum += values[i];
  return sum;
}

int main() {
  coarse::fill();
  CHECK(coarse::cells[9] == 9.5);

  std::vector<double> values(60);
  const auto sum = [&] { return std::accumulate(values.begin(), values.end(), 0.0); };
  auto first = &values[0];
#pragma acc data copy(values.data()[0:values.size()])
  for_all<64>(60, [=](int i) { first[i] = weigh(i); });
  CHECK(sum() == 20 * 7 + 30 * 10);

#pragma acc parallel loop
  for (int i = 0; i < 60; i++) {
    std::vector<int> ones(i + 1, 1);
    first[i] = ones.at(i);
  }
  CHECK(sum() == 60);

  Matrix matrix{6, 10, first};
  matrix.add(1);
#pragma acc data copy(first[0:60])
  matrix.add(1);
  CHECK(sum() == 180);
#pragma acc parallel loop collapse(2) copyin(matrix) copy(matrix.entries[0:60])
  for (int i = 0; i < matrix.rows; i++)
    for (int j = 0; j < matrix.columns; j++) matrix(i, j) = j;
  CHECK(sum() == 270);

  double sums[6];
#pragma acc parallel loop copyout(sums) copyin(matrix, matrix.entries[0:60])
  for (int i = 0; i < 6; i++) sums[i] = matrix.row_sum(i);
  CHECK(sums[5] == 45 && double(matrix) == 270);

  using Complex = std::complex<float>;
  const std::vector<Complex> waves(300, Complex(1, 2));
  CHECK(total<Complex>(waves.data(), 300) == Complex(300, 600));
  CHECK(total<long>(first, 60) == 270);
  return finish();
}
