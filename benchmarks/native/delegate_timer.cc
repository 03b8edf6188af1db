// Times our delegate and Google's NNAPI delegate on one model, turn and turn about, and prints
// JSON.
//
//   delegate_timer TFLITE_LIBRARY DELEGATE_LIBRARY MODEL ROUNDS CONTENDER...
//
// A contender is `peer`, or our delegate's options as KEY=VALUE;KEY=VALUE.
#include <ctime>
#include <utility>

#include "benchmarks/native/tflite_api.h"
#include "neuron/neuron_delegate.h"
#include "neuron_delegate/native/base/json.h"
#include "neuron_delegate/native/base/str.h"

namespace neuron_delegate {
namespace {

constexpr double kBatchSeconds = 0.002;  // Long against the clock, short against a time slice.

// CPU time, of all threads. Nothing here waits, and this clock stops while other processes run.
template <typename Work>
double Seconds(Work work) {
  timespec start, end;
  clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &start);
  work();
  clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &end);
  return (end.tv_sec - start.tv_sec) + (end.tv_nsec - start.tv_nsec) * 1e-9;
}

// A delegate that takes nothing. Applied last, it sees what the others left of the main subgraph.
struct Census {
  Census() {
    delegate.data_ = this;
    delegate.flags = kTfLiteDelegateFlagsAllowDynamicTensors;
    delegate.Prepare = [](TfLiteContext* context, TfLiteDelegate* delegate) {
      Census& self = *static_cast<Census*>(delegate->data_);
      if (std::exchange(self.counted, true)) return kTfLiteOk;
      TfLiteIntArray* plan;
      context->GetExecutionPlan(context, &plan);
      for (int i = 0; i < plan->size; ++i) {
        TfLiteNode* node;
        TfLiteRegistration* registration;
        context->GetNodeAndRegistration(context, plan->data[i], &node, &registration);
        ++(node->delegate ? self.partitions : self.nodes_on_cpu);
      }
      return kTfLiteOk;
    };
  }

  TfLiteDelegate delegate{};
  bool counted = false;
  int nodes_on_cpu = 0, partitions = 0;
};

class Contender {
 public:
  Contender(const TfLiteApi& tflite, const Library& ours, void* model, std::string_view text)
      : tflite_(tflite), ours_(ours), model_(model), peer_(text == "peer") {
    for (const std::string_view option : Split(peer_ ? "" : text, ';')) {
      keys_.emplace_back(option.substr(0, option.find('=')));
      values_.emplace_back(option.substr(option.find('=') + 1));
    }
    Prepare({&census_.delegate});
  }

  void TimePrepare() {
    interpreter_.reset();
    delegate_.reset();
    prepare_.push_back(Seconds([&] { Prepare({}); }));
  }

  // Only a model that is wholly delegated is run: CPU kernels would be fed with rubbish.
  void TimeInvoke() {
    if (census_.nodes_on_cpu > 0) return;
    const auto batch = [&] {
      for (int i = 0; i < batch_size_; ++i) {
        if (tflite_.invoke(interpreter_.get()) != kTfLiteOk) Require(false, "invoke");
      }
    };
    if (invoke_.empty()) {
      batch();  // Touches the pages.
      while (Seconds(batch) < kBatchSeconds) batch_size_ *= 2;
    }
    invoke_.push_back(Seconds(batch) / batch_size_);
  }

  Json ToJson() const {
    return Json::Object()
        .Set("nodes_on_cpu", census_.nodes_on_cpu)
        .Set("partitions", census_.partitions)
        .Set("prepare_s", prepare_)
        .Set("invoke_s", invoke_);
  }

 private:
  void Prepare(std::vector<TfLiteDelegate*> delegates) {
    if (!peer_) {
      std::vector<const char*> keys, values;
      for (const auto& key : keys_) keys.push_back(key.c_str());
      for (const auto& value : values_) values.push_back(value.c_str());
      delegate_.reset(create_(keys.data(), values.data(), keys.size(), nullptr));
      Require(delegate_ != nullptr, "creating the delegate");
      delegates.insert(delegates.begin(), delegate_.get());
    }
    interpreter_ = tflite_.Interpreter(model_, delegates, peer_);
    Require(interpreter_ != nullptr,
            peer_ ? "loading with Google's delegate" : "loading with ours");
  }

  using Create = decltype(tflite_plugin_create_delegate);
  using Destroy = decltype(tflite_plugin_destroy_delegate);

  const TfLiteApi& tflite_;
  const Library& ours_;
  void* const model_;
  const bool peer_;
  Create* const create_ = Required<Create>(ours_, "tflite_plugin_create_delegate");
  std::vector<std::string> keys_, values_;
  Census census_;
  std::unique_ptr<TfLiteDelegate, Destroy*> delegate_{
      nullptr, Required<Destroy>(ours_, "tflite_plugin_destroy_delegate")};
  TfLiteApi::Owned interpreter_{nullptr, nullptr};
  int batch_size_ = 1;
  std::vector<double> prepare_, invoke_;
};

Json Race(int argc, char** argv) {
  const TfLiteApi tflite{Library(argv[1])};
  const Library ours(argv[2]);
  const auto model = tflite.LoadModel(argv[3]);
  Require(model != nullptr, "reading the model");
  const int rounds = std::atoi(argv[4]);
  std::vector<std::unique_ptr<Contender>> contenders;
  for (int i = 5; i < argc; ++i) {
    contenders.push_back(std::make_unique<Contender>(tflite, ours, model.get(), argv[i]));
  }
  for (const auto step : {&Contender::TimePrepare, &Contender::TimeInvoke}) {
    for (int round = 0; round < rounds; ++round) {
      for (size_t i = 0; i < contenders.size(); ++i) {
        (*contenders[(round + i) % contenders.size()].*step)();
      }
    }
  }
  Json results = Json::Array();
  for (const auto& contender : contenders) results.Add(contender->ToJson());
  return results;
}

}  // namespace
}  // namespace neuron_delegate

int main(int argc, char** argv) {
  neuron_delegate::Require(argc > 5, "too few arguments");
  std::puts(neuron_delegate::Race(argc, argv).text().c_str());
}
