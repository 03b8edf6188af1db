// What all the subgraphs under one delegate share.
#ifndef NEURON_DELEGATE_NATIVE_DELEGATE_SESSION_H_
#define NEURON_DELEGATE_NATIVE_DELEGATE_SESSION_H_

#include <memory>
#include <mutex>

#include "neuron/neuron_performance.h"
#include "neuron_delegate/native/delegate/cache.h"
#include "neuron_delegate/native/delegate/options.h"
#include "neuron_delegate/native/delegate/report.h"
#include "neuron_delegate/native/runtime/model.h"

namespace neuron_delegate {

class Session {
 public:
  // Opens "neuron" or "nnapi" on first use, with the accelerators that the options name.
  const Runtime& Open(std::string_view name);

  CompileSettings settings(const Runtime& runtime) const;
  int boost_hint() const;  // Negative for none.

  // Leaves `entry` null if there is no usable cache. Fails if the compile must not be tried.
  Status OpenCache(const Runtime& runtime, const Graph& graph, std::unique_ptr<CacheEntry>& entry);

  // Builds and compiles the model, under the compile lock. `cache` can be null.
  Status Compile(Model& model, CacheEntry* cache);

  // Reports the fallback. In strict mode, returns it as an error.
  Status FallBack(const std::string& reason);

  // Reports the options that this runtime has no way to honour.
  void NoteIgnoredOptions(const Runtime& runtime);

  NeuronPerformanceLock* RunLock();  // Made on first use. Null if there is none.

  Options options;
  Report report;
  // Held for everything but a run. Preparing a WHILE prepares the subgraphs that it calls.
  std::recursive_mutex mutex;

 private:
  using Lock = std::unique_ptr<NeuronPerformanceLock, void (*)(NeuronPerformanceLock*)>;

  std::string RunProfiles() const;

  std::unique_ptr<Runtime> neuron_, nnapi_;
  Lock run_lock_{nullptr, NeuronPerformanceLockDelete};
};

}  // namespace neuron_delegate

#endif  // NEURON_DELEGATE_NATIVE_DELEGATE_SESSION_H_
