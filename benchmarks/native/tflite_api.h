// The little of TFLite's C API that the delegate's benchmark and stress test need.
#ifndef BENCHMARKS_NATIVE_TFLITE_API_H_
#define BENCHMARKS_NATIVE_TFLITE_API_H_

#include <cstdio>
#include <cstdlib>
#include <memory>
#include <vector>

#include "neuron_delegate/native/base/library.h"
#include "tensorflow/lite/c/common.h"

namespace neuron_delegate {

inline void Require(bool condition, const std::string& what) {
  if (condition) return;
  std::fprintf(stderr, "FAILED: %s\n", what.c_str());
  std::_Exit(1);
}

template <typename Signature>
Signature* Required(const Library& library, const char* name) {
  Signature* function;
  Require(library.Find(name, function), name + (" is missing " + library.error()));
  return function;
}

struct TfLiteApi {
  using Owned = std::unique_ptr<void, void (*)(void*)>;

  Owned LoadModel(const char* path) const { return {create_model(path), delete_model}; }

  // Null if TFLite fails. `nnapi` applies Google's NNAPI delegate before the others.
  Owned Interpreter(void* model, const std::vector<TfLiteDelegate*>& delegates,
                    bool nnapi = false) const {
    const Owned options(create_options(), delete_options);
    use_nnapi(options.get(), nnapi);
    for (TfLiteDelegate* delegate : delegates) add_delegate(options.get(), delegate);
    Owned interpreter(create_interpreter(model, options.get()), delete_interpreter);
    if (interpreter && allocate(interpreter.get()) != kTfLiteOk) interpreter.reset();
    return interpreter;
  }

  const Library library;
#define FUNCTION(member, name, ...) \
  std::add_pointer_t<__VA_ARGS__> member = Required<__VA_ARGS__>(library, "TfLite" name)
  FUNCTION(create_model, "ModelCreateFromFile", void*(const char*));
  FUNCTION(delete_model, "ModelDelete", void(void*));
  FUNCTION(create_options, "InterpreterOptionsCreate", void*());
  FUNCTION(delete_options, "InterpreterOptionsDelete", void(void*));
  FUNCTION(add_delegate, "InterpreterOptionsAddDelegate", void(void*, TfLiteDelegate*));
  FUNCTION(use_nnapi, "InterpreterOptionsSetUseNNAPI", void(void*, bool));
  FUNCTION(create_interpreter, "InterpreterCreate", void*(void*, void*));
  FUNCTION(delete_interpreter, "InterpreterDelete", void(void*));
  FUNCTION(allocate, "InterpreterAllocateTensors", TfLiteStatus(void*));
  FUNCTION(resize, "InterpreterResizeInputTensor", TfLiteStatus(void*, int, const int*, int));
  FUNCTION(input, "InterpreterGetInputTensor", TfLiteTensor*(void*, int));
  FUNCTION(invoke, "InterpreterInvoke", TfLiteStatus(void*));
#undef FUNCTION
};

}  // namespace neuron_delegate

#endif  // BENCHMARKS_NATIVE_TFLITE_API_H_
