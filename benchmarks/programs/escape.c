/* The Mandelbrot set: each lane leaves the loop at its own time. */
#include <stdio.h>
#include <stdlib.h>

int main(void) {
    const int n = 1200, steps = 500;
    int *time = malloc(n * n * sizeof *time);

#pragma acc parallel loop collapse(2) copyout(time[0:n * n])
    for (int j = 0; j < n; j++)
        for (int i = 0; i < n; i++) {
            double cx = -2 + 2.6 * i / n, cy = -1.3 + 2.6 * j / n, x = 0, y = 0;
            int step = 0;
            while (step < steps && x * x + y * y < 4) {
                double next = x * x - y * y + cx;
                y = 2 * x * y + cy;
                x = next;
                step++;
            }
            time[j * n + i] = step;
        }

    double sum = 0;
    for (int point = 0; point < n * n; point++)
        sum += time[point];
    printf("%.6e\n", sum);
}
