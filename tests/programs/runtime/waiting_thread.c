// One thread waits for a long kernel in three ways. Another counts the directives that it completes meanwhile.
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>

static atomic_int completed, is_over;

static void *count(void *unused)
{
    int turns = 0;
#pragma acc data copyin(turns)
    while (!is_over) {
#pragma acc serial present(turns) async(2)
        turns++;
#pragma acc wait(2)
        completed++;
    }
    return unused;
}

int main(void)
{
    pthread_t other;
    pthread_create(&other, NULL, count, NULL);
    while (!completed)
        ;
    unsigned state[1] = {1};
    for (int way = 0; way < 3; way++) {
        int before = completed;
        if (way == 0) {
#pragma acc serial copy(state)
            for (int i = 0; i < 50000000; i++)
                state[0] = state[0] * state[0] + i;
        } else if (way == 1) {
#pragma acc serial create(state) async(1)
            for (int i = 0; i < 50000000; i++)
                state[0] = i ? state[0] * state[0] + i : 1;
#pragma acc wait(1)
        } else {
            unsigned sum = 0;
#pragma acc parallel loop reduction(+:sum)
            for (int lane = 0; lane < 32; lane++) {
                unsigned own = lane;
#pragma acc loop seq
                for (int i = 0; i < 50000000; i++)
                    own = own * own + i;
                sum += own;
            }
            state[0] = sum;
        }
        printf("%d\n", completed - before);
    }
    is_over = 1;
    pthread_join(other, NULL);
}
