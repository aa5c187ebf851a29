// One layer of a neural network, on batches that come and go.
#include "fill.h"

int main(void) {
  const int batch = 1024, inputs = 300, outputs = 256;
  float *x = floats(REPEATS * batch * inputs), *w = floats(inputs * outputs), *y = floats(batch * outputs);
#pragma acc data copyin(w[0:inputs*outputs])
  for (int r = 0; r < REPEATS; r++) {
    float *in = x + r * batch * inputs;
#pragma acc parallel loop collapse(2) copyin(in[0:batch*inputs]) copyout(y[0:batch*outputs])
    for (int b = 0; b < batch; b++)
      for (int o = 0; o < outputs; o++) {
        float sum = 0;
        for (int i = 0; i < inputs; i++) sum += in[b * inputs + i] * w[i * outputs + o];
        y[b * outputs + o] = tanhf(sum / inputs);
      }
  }
  printf("%.4f\n", y[100]);
}
