#include "neuron_delegate/native/delegate/session.h"

#include "neuron_delegate/native/runtime/android.h"

namespace neuron_delegate {
namespace {

constexpr int kSustainedBoostHint = 80;
// One death may be the user closing the app.
constexpr int kMostDeaths = 2;

bool Sustained(const Options& options) {
  return options->execution_preference == kSustainedSpeed ||
         options->execution_preference == kLowPower;
}

}  // namespace

const Runtime& Session::Open(std::string_view name) {
  const bool neuron = name == "neuron";
  auto& runtime = neuron ? neuron_ : nnapi_;
  if (runtime) return *runtime;
  runtime = neuron ? std::make_unique<Runtime>(Api::kNeuron, options->adapter_library)
                   : std::make_unique<Runtime>(Api::kNnapi, "");
  if (runtime->status().ok()) {
    for (const auto missing : runtime->Choose(Split(options->accelerator_name, ','))) {
      report.Note(StrCat(name, " has no accelerator named ", missing, "; skipped"));
    }
  }
  return *runtime;
}

CompileSettings Session::settings(const Runtime& runtime) const {
  CompileSettings settings;
  settings.preference = options->execution_preference;
  settings.priority = options->execution_priority;
  settings.fp16 = options->allow_fp16;
  if (runtime.api() == Api::kNeuron) {
    settings.hint = options->optimization_hint;
    settings.options = options->compile_options;
    // The support query does not see compile options, and would refuse float32 on the MDLA.
    settings.fp16 |= settings.options.find("--relax-fp32") != std::string::npos;
  }
  return settings;
}

int Session::boost_hint() const {
  return options->boost_hint < 0 && Sustained(options) ? kSustainedBoostHint : options->boost_hint;
}

Status Session::OpenCache(const Runtime& runtime, const Graph& graph,
                          std::unique_ptr<CacheEntry>& entry) {
  if (!*options->cache_dir || !runtime.functions().set_caching) return {};
  entry = std::make_unique<CacheEntry>(options->cache_dir, options->model_token, runtime,
                                       settings(runtime), graph);
  if (const Status opened = entry->Open(); !opened.ok()) {
    report.Note(StrCat("compiling without cache_dir: ", opened.message()));
    entry.reset();
  } else if (entry->deaths() >= kMostDeaths && !settings(runtime).options.empty()) {
    return Error("the process died twice while compiling with '", options->compile_options,
                 "'; change compile_options, or empty cache_dir to try them again");
  }
  return {};
}

Status Session::Compile(Model& model, CacheEntry* cache) {
  const TraceSection section("NeuronDelegate compile");
  const Lock lock(RunProfiles().empty() ? nullptr : NeuronPerformanceLockCreate("compile", 0),
                  NeuronPerformanceLockDelete);
  NeuronPerformanceLockBegin(lock.get());
  const CompileSettings chosen = settings(model.runtime());
  NEURON_RETURN_IF_ERROR(model.Build(chosen.fp16));
  if (!cache) return model.Compile(chosen, nullptr);
  if (!cache->compiled() || !model.Compile(chosen, &cache->slot()).ok()) {
    cache->Restart();
    NEURON_RETURN_IF_ERROR(model.Compile(chosen, &cache->slot()));
  }
  report.CountCacheUse(cache->Seal());
  return {};
}

Status Session::FallBack(const std::string& reason) {
  report.FallBack(reason);
  return options->strict ? Error("strict allows no fallback: ", reason) : Status();
}

void Session::NoteIgnoredOptions(const Runtime& runtime) {
  const Functions& api = runtime.functions();
  const NeuronDelegateOptions defaults = DefaultOptions();
  const struct {
    const char* name;
    bool set;
    const Symbol& needs;
  } table[] = {
      {"execution_priority", options->execution_priority != defaults.execution_priority,
       api.set_priority},
      {"optimization_hint", options->optimization_hint != defaults.optimization_hint, api.set_hint},
      {"compile_options", *options->compile_options != '\0', api.set_compile_options},
      {"cache_dir", *options->cache_dir != '\0', api.set_caching},
      {"boost_hint", options->boost_hint >= 0, api.set_boost_hint},
  };
  for (const auto& [name, set, needs] : table) {
    if (set && !needs) {
      report.Note(StrCat(name, " has no effect on ", runtime.name(), ' ', runtime.version()));
    }
  }
  if (!RunProfiles().empty() && *NeuronPerformanceError()) {
    report.Note(StrCat("running without performance locks: ", NeuronPerformanceError()));
  }
}

NeuronPerformanceLock* Session::RunLock() {
  if (!run_lock_) {
    run_lock_.reset(NeuronPerformanceLockCreate(RunProfiles().c_str(), options->boost_duration));
  }
  return run_lock_.get();
}

std::string Session::RunProfiles() const {
  const char* suited = Sustained(options)                             ? "sustained"
                       : options->execution_preference == kTurboBoost ? "turbo"
                                                                      : "fast";
  std::vector<std::string_view> profiles;
  for (const std::string_view name : Split(options->lock_profile, ',')) {
    if (name != "none") profiles.push_back(name == "auto" ? suited : name);
  }
  return Join(profiles, ",");
}

}  // namespace neuron_delegate
