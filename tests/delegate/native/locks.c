// A program in C that uses libneuron_performance.a alone.
#define _DEFAULT_SOURCE
#include <stdio.h>
#include <unistd.h>

#include "neuron/neuron_performance.h"

int main(void) {
  if (NeuronPerformanceLockCreate("turbo,warp", 0)) return 1;
  NeuronPerformanceLock* lock = NeuronPerformanceLockCreate("turbo", 100);
  NeuronPerformanceLockBegin(lock);
  usleep(1000 * 1000);
  NeuronPerformanceLockEnd(lock);
  usleep(2000 * 1000);
  NeuronPerformanceLockDelete(lock);
  puts(NeuronPerformanceLibrary());
  return 0;
}
