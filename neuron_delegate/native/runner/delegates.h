// Creates the TFLite delegate that a request names.
#ifndef NEURON_DELEGATE_NATIVE_RUNNER_DELEGATES_H_
#define NEURON_DELEGATE_NATIVE_RUNNER_DELEGATES_H_

#include <memory>

#include "neuron_delegate/native/runner/engine.h"
#include "tensorflow/lite/c/common.h"

namespace neuron_delegate::runner {

struct Delegate {
  std::unique_ptr<TfLiteDelegate, void (*)(TfLiteDelegate*)> handle{nullptr, nullptr};
  const char* (*report)(const TfLiteDelegate*) = nullptr;  // Only our own delegate has one.
};

// `tflite` is the runtime, which holds XNNPACK.
Status CreateDelegate(const Request& request, const Library& tflite, Delegate& delegate);

// The option num_threads, where 0 is one for each core, up to four.
int ThreadCount(const Request& options);

}  // namespace neuron_delegate::runner

#endif  // NEURON_DELEGATE_NATIVE_RUNNER_DELEGATES_H_
