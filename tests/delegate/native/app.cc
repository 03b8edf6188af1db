// An app that uses only the names of MediaTek's delegate, and prints what ours made of them.
#include <cstdio>
#include <cstring>
#include <string>

#include "neuron/neuron_delegate.h"

int main() {
  static_assert(kUndefined == -1 && kLowPower == 0 && kFastSingleAnswer == 1, "");
  static_assert(kPriorityMedium < kPriorityHigh && kOptimizationNone == 0, "");
  NeuronDelegateOptions options = TfLiteNeuronDelegateOptionsDefault();
  if (options.execution_preference != kTurboBoost || options.cache_dir != nullptr) return 1;
  if (options.optimization_hint != kOptimizationLowLatency) return 2;

  std::string folder = "/data/cache";
  options.execution_preference = ExecutionPreference::kSustainedSpeed;
  options.execution_priority = kPriorityLow;
  options.optimization_hint = kOptimizationDeepFusion | kOptimizationBatchProcessor;
  options.allow_fp16 = true;
  options.boost_duration = 250;
  options.cache_dir = folder.c_str();
  options.model_token = "v2";
  options.use_ahwb = true;
  options.use_cacheable_buffer = false;
  std::strcpy(options.compile_options, "--opt 3");
  std::strcpy(options.accelerator_name, "mtk-mdla,mtk-dsp");

  TfLiteNeuronDelegateDelete(TfLiteNeuronDelegateCreate(&options));
  auto delegate = TfLiteNeuronDelegateCreateUnique(&options);
  folder[1] = 'X';  // The delegate has its own copy.
  std::puts(TfLiteNeuronDelegateGetReport(delegate.get()));
}
