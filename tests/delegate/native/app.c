// An app in C. It exits with 0 if the options struct behaves.
#include <string.h>

#include "neuron/neuron_delegate.h"

static int Refused(NeuronDelegateOptions options) { return !TfLiteNeuronDelegateCreate(&options); }

int main(void) {
  const NeuronDelegateOptions defaults = TfLiteNeuronDelegateOptionsDefault();
  NeuronDelegateOptions options = defaults;
  memset(options.compile_options, '-', sizeof options.compile_options);  // No terminator.
  if (!Refused(options)) return 1;
  options = defaults;
  options.execution_preference = (ExecutionPreference)7;
  if (!Refused(options)) return 2;
  options = defaults;
  options.optimization_hint = kOptimizationDeepFusion | 64;
  if (!Refused(options)) return 3;

  options = defaults;
  options.runtimes = NULL;
  TfLiteDelegate* delegate = TfLiteNeuronDelegateCreate(&options);
  if (!strstr(TfLiteNeuronDelegateGetReport(delegate), "neuron,nnapi")) return 4;
  TfLiteNeuronDelegateDelete(delegate);
  TfLiteNeuronDelegateDelete(TfLiteNeuronDelegateCreate(NULL));
  TfLiteNeuronDelegateDelete(NULL);
  return 0;
}
