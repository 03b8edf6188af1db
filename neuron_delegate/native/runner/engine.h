// Something that runs a model.
#ifndef NEURON_DELEGATE_NATIVE_RUNNER_ENGINE_H_
#define NEURON_DELEGATE_NATIVE_RUNNER_ENGINE_H_

#include <cstddef>
#include <memory>
#include <string>
#include <vector>

#include "neuron_delegate/native/base/json.h"
#include "neuron_delegate/native/base/library.h"
#include "neuron_delegate/native/base/status.h"
#include "neuron_delegate/native/runner/request.h"

namespace neuron_delegate::runner {

using Shape = std::vector<int>;

// Borrowed from the engine, until it is next invoked.
struct Buffer {
  void* data;
  size_t bytes;
};

class Engine {
 public:
  virtual ~Engine() = default;

  // Loads the model and makes it ready for inputs of these shapes.
  virtual Status Prepare(const Request& request, const std::vector<Shape>& shapes) = 0;
  virtual Status Invoke() = 0;
  virtual void ResetState() {}

  virtual Buffer Input(size_t index) = 0;
  virtual size_t OutputCount() = 0;
  virtual Buffer Output(size_t index) = 0;
  virtual Shape OutputShape(size_t index) = 0;

  // Adds what ran where to the result. Called last, even if Prepare failed.
  virtual void Describe(Json& /*result*/) {}
};

std::unique_ptr<Engine> MakeTfLiteEngine();
std::unique_ptr<Engine> MakeNnfwEngine();

template <typename Function>
Status Require(const Library& library, const std::string& symbol, Function*& function) {
  if (!library.loaded()) return Error(library.error());
  return library.Find(symbol, function) ? Status() : Error("the library has no ", symbol);
}

}  // namespace neuron_delegate::runner

#endif  // NEURON_DELEGATE_NATIVE_RUNNER_ENGINE_H_
