// TFLite's interpreter, through its C API, with or without a delegate.
#include <utility>

#include "neuron_delegate/native/runner/delegates.h"
#include "neuron_delegate/native/runner/engine.h"

namespace neuron_delegate::runner {
namespace {

// Declared here because the c_api.h of later releases includes headers that they leave out.
#define TFLITE_FUNCTIONS(F)                                                 \
  F(ModelCreateFromFile, void*, const char*)                                \
  F(ModelDelete, void, void*)                                               \
  F(InterpreterOptionsCreate, void*, void)                                  \
  F(InterpreterOptionsSetNumThreads, void, void*, int32_t)                  \
  F(InterpreterOptionsDelete, void, void*)                                  \
  F(InterpreterCreate, void*, const void*, const void*)                     \
  F(InterpreterDelete, void, void*)                                         \
  F(InterpreterResizeInputTensor, int, void*, int32_t, const int*, int32_t) \
  F(InterpreterModifyGraphWithDelegate, int, void*, TfLiteDelegate*)        \
  F(InterpreterAllocateTensors, int, void*)                                 \
  F(InterpreterResetVariableTensors, int, void*)                            \
  F(InterpreterInvoke, int, void*)                                          \
  F(InterpreterGetInputTensor, TfLiteTensor*, const void*, int32_t)         \
  F(InterpreterGetOutputTensorCount, int32_t, const void*)                  \
  F(InterpreterGetOutputTensor, const TfLiteTensor*, const void*, int32_t)

struct Api {
#define DECLARE(name, result, ...) result (*name)(__VA_ARGS__) = nullptr;
  TFLITE_FUNCTIONS(DECLARE)

  Status Load(const Library& library) {
#define LOAD(name, ...) NEURON_RETURN_IF_ERROR(Require(library, "TfLite" #name, name));
    TFLITE_FUNCTIONS(LOAD)
    return {};
  }
};

// A delegate that takes nothing. It counts what another delegate took of the main subgraph.
struct Census {
  explicit Census(int64_t flags) {
    delegate.data_ = this;
    delegate.flags = flags;
    delegate.Prepare = [](TfLiteContext* context, TfLiteDelegate* self) {
      static_cast<Census*>(self->data_)->Count(context);
      return kTfLiteOk;
    };
  }

  void Count(TfLiteContext* context) {
    TfLiteIntArray* plan;
    if (std::exchange(counted, true) || context->GetExecutionPlan(context, &plan) != kTfLiteOk) {
      return;
    }
    for (int i = 0; i < plan->size; ++i) {
      TfLiteNode* node;
      TfLiteRegistration* registration;
      context->GetNodeAndRegistration(context, plan->data[i], &node, &registration);
      if (subject == nullptr || node->delegate != subject) continue;
      ++partitions;
      nodes += static_cast<const TfLiteDelegateParams*>(node->builtin_data)->nodes_to_replace->size;
    }
  }

  TfLiteDelegate delegate{};
  void* later_fields[8] = {};  // The struct has grown since the oldest pin.
  const TfLiteDelegate* subject = nullptr;
  bool counted = false;
  int nodes = 0;
  int partitions = 0;
};

Shape ShapeOf(const TfLiteTensor* tensor) {
  return {tensor->dims->data, tensor->dims->data + tensor->dims->size};
}

class TfLiteEngine : public Engine {
 public:
  ~TfLiteEngine() override {
    if (interpreter_ != nullptr) api_.InterpreterDelete(interpreter_);
    if (model_ != nullptr) api_.ModelDelete(model_);
  }

  Status Prepare(const Request& request, const std::vector<Shape>& shapes) override {
    const Library tflite(request.Text("tflite"));
    const bool plain = request.Text("engine") == "cpu";
    NEURON_RETURN_IF_ERROR(api_.Load(tflite));
    NEURON_RETURN_IF_ERROR(Load(request, shapes));
    if (plain) {
      // AllocateTensors would apply XNNPACK by default on Android. A delegate that wants static
      // shapes has the tensors allocated without that, even if TFLite then turns it down.
      const int status = api_.InterpreterModifyGraphWithDelegate(interpreter_, &inert_.delegate);
      prepared_ = status == kTfLiteOk || status == kTfLiteApplicationError;
    } else {
      NEURON_RETURN_IF_ERROR(ApplyDelegate(request, tflite));
      prepared_ = api_.InterpreterAllocateTensors(interpreter_) == kTfLiteOk;
    }
    return prepared_ ? Status() : Error("TFLite could not prepare the model");
  }

  Status Invoke() override {
    return api_.InterpreterInvoke(interpreter_) == kTfLiteOk ? Status() : Error("inference failed");
  }

  void ResetState() override { api_.InterpreterResetVariableTensors(interpreter_); }

  Buffer Input(size_t index) override {
    const TfLiteTensor* tensor = api_.InterpreterGetInputTensor(interpreter_, index);
    return {tensor->data.raw, tensor->bytes};
  }

  size_t OutputCount() override { return api_.InterpreterGetOutputTensorCount(interpreter_); }

  Buffer Output(size_t index) override {
    const TfLiteTensor* tensor = api_.InterpreterGetOutputTensor(interpreter_, index);
    return {tensor->data.raw, tensor->bytes};
  }

  Shape OutputShape(size_t index) override {
    return ShapeOf(api_.InterpreterGetOutputTensor(interpreter_, index));
  }

  void Describe(Json& result) override {
    if (!note_.empty()) result.Set("notes", Json::Array().Add(note_));
    if (delegate_.handle && delegate_.report != nullptr) {
      result.Set("report", Json::Raw(delegate_.report(delegate_.handle.get())));
    } else if (prepared_) {
      census_.subject = delegate_.handle.get();
      if (census_.subject) api_.InterpreterModifyGraphWithDelegate(interpreter_, &census_.delegate);
      if (census_.subject && !census_.counted) return;
      result.Set("nodes_delegated", census_.nodes).Set("partitions", census_.partitions);
    }
  }

 private:
  Status Load(const Request& request, const std::vector<Shape>& shapes) {
    model_ = api_.ModelCreateFromFile(request.Text("model").c_str());
    if (model_ == nullptr) return Error("TFLite could not read the model");
    void* options = api_.InterpreterOptionsCreate();
    if (!request.options().Text("num_threads").empty()) {
      api_.InterpreterOptionsSetNumThreads(options, ThreadCount(request.options()));
    }
    interpreter_ = api_.InterpreterCreate(model_, options);
    api_.InterpreterOptionsDelete(options);
    if (interpreter_ == nullptr) return Error("TFLite could not load the model");
    for (size_t i = 0; i < shapes.size(); ++i) {
      if (shapes[i] != ShapeOf(api_.InterpreterGetInputTensor(interpreter_, i)) &&
          api_.InterpreterResizeInputTensor(interpreter_, i, shapes[i].data(), shapes[i].size())) {
        return Error("TFLite could not resize input ", i);
      }
    }
    return {};
  }

  Status ApplyDelegate(const Request& request, const Library& tflite) {
    const auto applied = [this] {
      return api_.InterpreterModifyGraphWithDelegate(interpreter_, delegate_.handle.get()) == 0;
    };
    if (request.Text("engine") != "xnnpack") {
      NEURON_RETURN_IF_ERROR(CreateDelegate(request, delegate_));
      return applied() ? Status() : Error("TFLite could not apply the delegate");
    }
    // Older XNNPACK accepts some 8-bit ops that it then cannot build, and gives the whole graph
    // back. It can still do the rest.
    for (const EightBit eight_bit : {EightBit::kBoth, EightBit::kSigned, EightBit::kNone}) {
      NEURON_RETURN_IF_ERROR(CreateXnnpack(tflite, request.options(), eight_bit, delegate_));
      if (applied()) return {};
      note_ = StrCat("this XNNPACK failed on the model's ",
                     eight_bit == EightBit::kBoth ? "uint8" : "8-bit",
                     " ops, so it was not given them");
    }
    return Error("TFLite could not apply XNNPACK");
  }

  Api api_;
  Delegate delegate_;
  Census inert_{kTfLiteDelegateFlagsNone};
  Census census_{kTfLiteDelegateFlagsAllowDynamicTensors};
  void* model_ = nullptr;
  void* interpreter_ = nullptr;
  bool prepared_ = false;
  std::string note_;
};

}  // namespace

std::unique_ptr<Engine> MakeTfLiteEngine() { return std::make_unique<TfLiteEngine>(); }

}  // namespace neuron_delegate::runner
