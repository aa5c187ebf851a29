// Trial division, which takes longest for the primes.
#include "fill.h"

int main(void) {
  const int n = 600000;
  char *is_prime = malloc(n);
  int primes = 0;
#pragma acc parallel loop reduction(+:primes) copyout(is_prime[0:n])
  for (int i = 0; i < n; i++) {
    int divisor = 2;
    while (divisor * divisor <= i && i % divisor != 0) divisor++;
    is_prime[i] = i > 1 && divisor * divisor > i;
    primes += is_prime[i];
  }
  printf("%d %d\n", primes, is_prime[7919]);
}
