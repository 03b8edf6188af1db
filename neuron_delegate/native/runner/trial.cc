#include "neuron_delegate/native/runner/trial.h"

#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <cstdio>
#include <cstring>
#include <functional>
#include <set>
#include <thread>

#include "neuron_delegate/native/runner/engine.h"

namespace neuron_delegate::runner {
namespace {

using Clock = std::chrono::steady_clock;
using Microseconds = std::chrono::duration<double, std::micro>;
using File = std::unique_ptr<FILE, int (*)(FILE*)>;

constexpr size_t kFewestRuns = 5;
constexpr size_t kRunsBeforeGivingUp = 8;
constexpr size_t kMostSamples = 1 << 14;  // A longer run keeps every second one, and so on.
constexpr int kMostOddOutputs = 4;
constexpr double kProgressIntervalUs = 250e3;

double MicrosecondsSince(Clock::time_point start) {
  return Microseconds(Clock::now() - start).count();
}

File Open(const std::string& path, const char* mode) {
  return {std::fopen(path.c_str(), mode), std::fclose};
}

void MakeFolders(const std::string& path) {
  for (size_t end = 0; end != std::string::npos;) {
    end = path.find('/', end + 1);
    mkdir(path.substr(0, end).c_str(), 0700);
  }
}

// A line of /proc/self/status, such as "VmHWM: %ld"; zero if there is none. getrusage would count
// the memory of the program that started us.
long MemoryKb(const char* format) {
  const File status = Open("/proc/self/status", "r");
  long kb;
  for (char line[256]; status && std::fgets(line, sizeof line, status.get());) {
    if (std::sscanf(line, format, &kb) == 1) return kb;
  }
  return 0;
}

Signature ReadSignature(const Request& pass) {
  Signature signature{pass.Text("signature"), pass.All("input"), pass.All("output"), {}};
  for (const std::string& text : pass.All("shape")) {
    Shape& shape = signature.shapes.emplace_back();
    for (const auto size : Split(text, ',')) shape.push_back(std::atoi(size.data()));
  }
  return signature;
}

std::set<int> Positions(const Request& request, const char* key) {
  std::set<int> positions;
  for (const std::string& text : request.All(key)) positions.insert(std::atoi(text.c_str()));
  return positions;
}

std::unique_ptr<Engine> MakeEngine(const Request& request) {
  if (!request.Text("litert").empty()) return MakeLiteRtEngine();
  return request.Text("engine") == "nnfw" ? MakeNnfwEngine() : MakeTfLiteEngine();
}

class Trial {
 public:
  explicit Trial(const Request& request)
      : request_(request), passes_(request.SplitAt("pass")), engine_(MakeEngine(request)) {
    for (const Request& pass : passes_) {
      const std::vector<std::string> keys = pass.All("known");
      known_.emplace_back(keys.begin(), keys.end());
      signatures_.push_back(ReadSignature(pass));
    }
  }

  Json Run() {
    const Status status = Steps();
    if (!status.ok()) {
      result_.Set("error", status.message()).Set("stage", stage_);
      result_.Set("failed_pass", engine_->selected());
    }
    result_.Set("answers", answers_);
    if (const long kb = MemoryKb("VmHWM: %ld")) result_.Set("peak_memory_kb", kb);
    engine_->Describe(result_);
    return result_;
  }

 private:
  const Request& pass() const { return passes_[engine_->selected()]; }
  size_t input_count() const { return signatures_[engine_->selected()].shapes.size(); }

  Status Steps() {
    for (const std::string& folder : request_.All("mkdir")) MakeFolders(folder);
    const long before_kb = MemoryKb("VmData: %ld");
    const auto start = Clock::now();
    NEURON_RETURN_IF_ERROR(engine_->Prepare(request_, signatures_));
    const double prepare_us = MicrosecondsSince(start);
    result_.Set("prepare_us", prepare_us);
    NEURON_RETURN_IF_ERROR(CheckMemory((MemoryKb("VmData: %ld") - before_kb) >> 10));
    stage_ = "run";
    ShowProgress();
    for (size_t position = 0; position < passes_.size(); ++position) {
      engine_->Select(position);
      for (int set = 0, sets = pass().Integer("sets"); set < sets; ++set, ++checked_) {
        NEURON_RETURN_IF_ERROR(Check(set, "before"));
        if (checked_ == 0) result_.Set("startup_us", prepare_us + latest_us_);
      }
    }
    engine_->Select(0);
    if (request_.Integer("runs") > 0) NEURON_RETURN_IF_ERROR(Time());
    for (int set = 0; set < request_.Integer("sets_after"); ++set) {
      NEURON_RETURN_IF_ERROR(Check(set, "after"));
    }
    return saved_ && std::fflush(saved_.get()) != 0 ? FileError("outputs") : Status();
  }

  // The tensors' memory is reserved by now, and not yet touched.
  Status CheckMemory(long reserved_mb) {
    const long limit_mb = request_.Integer("memory_limit_mb");
    if (limit_mb == 0) return {};
    if (reserved_mb > limit_mb) {
      return Error("its tensors take ", reserved_mb, " MB, over the limit of ", limit_mb, " MB");
    }
    // TFLite does not notice when the system refuses its arena, and points tensors at nothing.
    if (const Buffer input = input_count() > 0 ? engine_->Input(0) : Buffer{}; input.bytes > 0) {
      const uintptr_t page = reinterpret_cast<uintptr_t>(input.data) & -sysconf(_SC_PAGESIZE);
      if (msync(reinterpret_cast<void*>(page), 1, MS_ASYNC) != 0 && errno == ENOMEM) {
        return Error("its tensors take more memory than the device has");
      }
    }
    return {};
  }

  // Each line puts the host's deadline off.
  void ShowProgress() {
    if (MicrosecondsSince(shown_) < kProgressIntervalUs) return;
    std::printf("\nneuron_runner progress %d\n", checked_);
    std::fflush(stdout);
    shown_ = Clock::now();
  }

  Status Check(int set, const char* when) {
    NEURON_RETURN_IF_ERROR(ReadInputs(set));
    NEURON_RETURN_IF_ERROR(Infer());
    return Record(set, when);
  }

  Status Time() {
    const size_t runs = request_.Integer("runs");
    const double duration_us = request_.Number("duration_s") * 1e6;
    const double limit_us = request_.Number("limit_s") * 1e6;
    const double give_up_us = request_.Number("give_up_above_us");
    const auto period =
        std::chrono::nanoseconds(static_cast<long long>(request_.Number("period_ns")));
    NEURON_RETURN_IF_ERROR(ReadInputs(0));
    std::vector<double> samples;
    std::string usual;
    size_t count = 0, stride = 1;
    int odd_outputs = 0;
    const auto start = Clock::now();
    for (auto due = start;; due = std::max(due + period, Clock::now())) {
      if (period.count() > 0) std::this_thread::sleep_until(due);
      NEURON_RETURN_IF_ERROR(Infer());
      if (count % stride == 0) samples.push_back(latest_us_);
      if (samples.size() == kMostSamples) {
        for (size_t i = 0; i < kMostSamples / 2; ++i) samples[i] = samples[2 * i];
        samples.resize(kMostSamples / 2);
        stride *= 2;
      }
      if (count == 0) usual = outputs_;
      if (count == 0 || (outputs_ != usual && odd_outputs++ < kMostOddOutputs)) {
        NEURON_RETURN_IF_ERROR(Record(0, "during"));
      }
      if (++count == kRunsBeforeGivingUp && give_up_us > 0 &&
          *std::min_element(samples.begin(), samples.end()) > give_up_us) {
        result_.Set("stopped_early", true);
        break;
      }
      const double elapsed_us = MicrosecondsSince(start);
      const bool enough = count >= runs || (count >= kFewestRuns && elapsed_us >= limit_us);
      if (enough && elapsed_us >= duration_us) break;
    }
    result_.Set("samples_us", samples).Set("busy_us", MicrosecondsSince(start));
    return {};
  }

  Status ReadInputs(int set) {
    size_t bytes = 0;
    for (size_t i = 0; i < input_count(); ++i) bytes += engine_->Input(i).bytes;
    if (bytes != pass().Number("set_bytes")) {
      return Error("the engine takes ", bytes, " bytes of input, not ", pass().Text("set_bytes"));
    }
    inputs_.resize(bytes);
    const File file = Open(pass().Text("inputs"), "rb");
    const bool read = file && fseeko(file.get(), bytes * set, SEEK_SET) == 0 &&
                      std::fread(inputs_.data(), 1, bytes, file.get()) == bytes;
    return read ? Status() : FileError("inputs");
  }

  // The time covers what an app does for each inference: it writes the inputs and reads the
  // outputs too. Otherwise uncached memory, which is slow only to touch, would look free.
  // An app leaves state, such as a KV cache, where it is, so those copies are not timed.
  Status Infer() {
    engine_->ResetState();
    WriteInputs(/*state=*/true);
    const auto start = Clock::now();
    WriteInputs(/*state=*/false);
    NEURON_RETURN_IF_ERROR(engine_->Invoke());
    ReadOutputs(/*state=*/false);
    latest_us_ = MicrosecondsSince(start);
    ReadOutputs(/*state=*/true);
    ShowProgress();
    return {};
  }

  void WriteInputs(bool state) {
    if (state && state_inputs_.empty()) return;
    const char* next = inputs_.data();
    for (size_t i = 0; i < input_count(); ++i) {
      const Buffer input = engine_->Input(i);
      if (state_inputs_.count(i) == state) {
        std::copy_n(next, input.bytes, static_cast<char*>(input.data));
      }
      next += input.bytes;
    }
  }

  void ReadOutputs(bool state) {
    if (state && state_outputs_.empty()) return;
    size_t end = 0;
    for (size_t i = 0, count = engine_->OutputCount(); i < count; ++i) {
      const Buffer output = engine_->Output(i);
      if (output.data == nullptr) continue;
      if (outputs_.size() < end + output.bytes) outputs_.resize(end + output.bytes);
      if (state_outputs_.count(i) == state) std::memcpy(&outputs_[end], output.data, output.bytes);
      end += output.bytes;
    }
    outputs_.resize(end);
  }

  // Lists the latest outputs by their digest, and saves them unless the host has seen the same.
  Status Record(int set, const char* when) {
    std::vector<Shape> shapes;
    for (size_t i = 0; i < engine_->OutputCount(); ++i) shapes.push_back(engine_->OutputShape(i));
    const std::hash<std::string> hash;
    const std::string digest = StrCat(hash(outputs_), "_", hash(Json(shapes).text()));
    const std::string key = StrCat(set, ":", digest);
    Json answer = Json::Object().Set("example", set).Set("when", when).Set("digest", digest);
    if (engine_->selected() > 0) answer.Set("in_pass", engine_->selected());
    if (known_[engine_->selected()].insert(key).second) {
      if (!saved_) saved_ = Open(request_.Text("outputs"), "wb");
      if (!saved_ ||
          std::fwrite(outputs_.data(), 1, outputs_.size(), saved_.get()) != outputs_.size()) {
        return FileError("outputs");
      }
      answer.Set("saved", Json::Object().Set("bytes", outputs_.size()).Set("shapes", shapes));
    }
    answers_.Add(answer);
    return {};
  }

  Status FileError(const char* key) {
    stage_ = "files";
    return Error(request_.Text(key), ": ", std::strerror(errno));
  }

  const Request& request_;
  const std::vector<Request> passes_;  // Each is some input sets for one signature.
  const std::unique_ptr<Engine> engine_;
  std::vector<std::set<std::string>> known_;  // By pass, as are the signatures.
  std::vector<Signature> signatures_;
  // By position, in the first pass. Other passes are not timed, so there it makes no difference.
  const std::set<int> state_inputs_ = Positions(request_, "state_input");
  const std::set<int> state_outputs_ = Positions(request_, "state_output");
  int checked_ = 0;
  Clock::time_point shown_ = Clock::now();
  std::string inputs_, outputs_;  // Every tensor's bytes, end to end.
  File saved_{nullptr, std::fclose};
  double latest_us_ = 0;
  const char* stage_ = "prepare";
  Json answers_ = Json::Array();
  Json result_ = Json::Object();
};

}  // namespace

Json RunTrial(const Request& request) { return Trial(request).Run(); }

}  // namespace neuron_delegate::runner
