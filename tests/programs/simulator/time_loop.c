/* Defects that first appear late in a time loop, when every launch so far has been the same. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { N = 100000, STEPS = 40, LATE = 30 };

static double *filled(void) {
    double *values = malloc(N * sizeof *values);
    for (int i = 0; i < N; i++)
        values[i] = i % 7;
    return values;
}

static void add(double *to, const double *from) {
#pragma acc parallel loop present(to[0:N], from[0:N])
    for (int i = 0; i < N; i++)
        to[i] += from[i];
}

static void scatter(double *to, const int *place, int step) {
#pragma acc parallel loop present(to[0:N], place[0:N])
    for (int i = 0; i < N; i++)
        to[place[i]] = i + step;
}

/* Each launch has new memory for its partial sums and its private array. */
static double total(const double *values) {
    double sum = 0, pair[2];
#pragma acc parallel loop gang present(values[0:N]) private(pair) reduction(+:sum)
    for (int i = 0; i < N / 2; i += 50) {
#pragma acc loop vector
        for (int j = 0; j < 2; j++)
            pair[j] = values[2 * i + j];
        sum += pair[0] + pair[1];
    }
    return sum;
}

int main(void) {
    double *summed = filled(), totals = 0;

    double *sum = filled(), *edited = filled(), *piped = filled(), *remade = filled(), *peeked = filled();
    double *uploaded = filled(), *scattered = filled(), *agreed = filled(), *rewritten = filled(), seen = 0;
    int *place = malloc(N * sizeof *place), *device_place = malloc(N * sizeof *place), ends[2];
    for (int i = 0; i < N; i++)
        place[i] = device_place[i] = N - 1 - i;
    if (pipe(ends) != 0 || write(ends[1], &(double){99}, sizeof(double)) < 0)
        return 1;
#pragma acc enter data copyin(remade[0:N])
#pragma acc data copy(sum[0:N], peeked[0:N], scattered[0:N], agreed[0:N], rewritten[0:N]) \
    copyin(summed[0:N], edited[0:N], piped[0:N], uploaded[0:N], place[0:N], device_place[0:N])
    for (int step = 0; step < STEPS; step++) {
        if (step == LATE) {
                        edited[54321] = summed[500] = 99;

            if (read(ends[0], &piped[43210], sizeof(double)) < 0)
                abort();
            uploaded[50000] = 99;
            place[70000] = place[10];
#pragma acc update device(uploaded[50000:1], place[70000:1]) self(peeked[0:N])
#pragma acc exit data delete(remade[0:N])
#pragma acc enter data create(remade[0:N])
#pragma acc serial present(device_place[0:N])
            device_place[80000] = device_place[20];
        }
                totals += total(summed);
        add(sum, edited);

        add(sum, piped);
        add(peeked, uploaded);
        add(sum, remade);
        scatter(scattered, place, step);
        scatter(rewritten, device_place, step);
#pragma acc parallel loop
        for (int i = 0; i < N; i++)
            agreed[i % 1000] = step < LATE ? 1 : i;
        if (step == LATE + 1)
            seen = peeked[60001];
    }
#pragma acc exit data delete(remade[0:N])
    printf("%g %g %g\n", seen, peeked[50000], totals);
}
