// Private objects whose constructors are the user's, the compiler's own, or followed by a destructor.
#include <cstdio>

template <class Real> struct Pair {
    Real x, y;
    Pair() { x = y = 0; }
};
struct Cell {
    Pair<double> flux;
    double mass;
    double total() const { return mass + flux.x; }
};
struct Counted {
    double value;
    Counted() : value(1) {}
    ~Counted() { value = 0; }
};

int main()
{
    Pair<double> pair;
    Cell cell;
    Counted counted;
    double sum = 0;
#pragma acc parallel loop private(pair, cell, counted) reduction(+:sum)
    for (int i = 0; i < 100; i++) {
        Cell own;
        pair.x = counted.value = i;
        own.mass = cell.mass = cell.flux.x = 2;
        sum += pair.x + counted.value + cell.total() + own.total();
    }
    std::printf("%g\n", sum);
}
