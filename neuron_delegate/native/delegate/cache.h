// Compiled models on disk.
//
// Runtimes write and read their own cache files, but trust them blindly and do not say whether they
// found any. So each partition gets a folder of its own, with a record of what is in it:
//
//   CACHE_DIR/neuron_delegate/NAME/files/   the runtime's
//   CACHE_DIR/neuron_delegate/NAME/record   "TOKEN compiled DIGEST", "TOKEN refused NODE ..." or
//                                           "TOKEN compiling ATTEMPTS"
//
// NAME covers the graph, its weights and the settings. TOKEN covers those, the runtime and the
// firmware, so an update replaces an entry and does not leave it behind.
#ifndef NEURON_DELEGATE_NATIVE_DELEGATE_CACHE_H_
#define NEURON_DELEGATE_NATIVE_DELEGATE_CACHE_H_

#include <string>
#include <vector>

#include "neuron_delegate/native/runtime/model.h"

namespace neuron_delegate {

// Holds a lock on its folder, so two processes never compile into one entry at once.
class CacheEntry {
 public:
  CacheEntry(const std::string& cache_dir, std::string_view model_token, const Runtime& runtime,
             const CompileSettings& settings, const Graph& graph);
  CacheEntry(const CacheEntry&) = delete;
  ~CacheEntry();

  // Waits for the lock, and reads the record. An entry that is stale or damaged counts as empty.
  Status Open();

  const CacheSlot& slot() const { return slot_; }
  bool compiled() const { return state_ == kCompiled; }
  // The nodes that the compiler refused last time.
  const std::vector<int>& refused() const { return refused_; }
  // How many processes in a row died while compiling this.
  int deaths() const { return deaths_; }

  // Empties the entry, and marks it as being compiled for as long as this object lives.
  void Restart();
  // Call one of these when the compile is over. Seal returns whether it was a hit.
  bool Seal();
  void RecordRefused(const std::vector<int>& nodes);

 private:
  enum State { kEmpty, kCompiling, kCompiled, kRefused };

  void Write(State state, const std::string& detail);

  std::string folder_;
  std::string token_;
  CacheSlot slot_;
  int record_ = -1;
  State state_ = kEmpty;
  std::vector<int> refused_;
  int deaths_ = 0;
  std::string listing_;  // Of the files as Open found them.
};

}  // namespace neuron_delegate

#endif  // NEURON_DELEGATE_NATIVE_DELEGATE_CACHE_H_
