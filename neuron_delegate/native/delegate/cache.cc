#include "neuron_delegate/native/delegate/cache.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstdlib>

#include "neuron_delegate/native/delegate/hash.h"

namespace neuron_delegate {
namespace {

constexpr const char* kStates[] = {"empty", "compiling", "compiled", "refused"};
constexpr size_t kChunkBytes = 1 << 16;

std::string Hex(const Hash& hash) {
  std::string text;
  for (const uint8_t byte : hash.Digest()) {
    for (const int digit : {byte >> 4, byte & 15}) text += "0123456789abcdef"[digit];
  }
  return text;
}

#ifdef __APPLE__
#define st_mtim st_mtimespec
#endif

void AddGraph(Hash& hash, const Graph& graph) {
  hash.AddNumbers({static_cast<int64_t>(graph.operands.size()),
                   static_cast<int64_t>(graph.operations.size()),
                   static_cast<int64_t>(graph.inputs.size())});
  for (const Operand& each : graph.operands) {
    hash.AddNumbers({each.type.value, each.zero_point, each.channel_dim, each.omitted});
    hash.AddText(each.type.extension ? each.type.extension : "");
    hash.AddList(each.shape);
    hash.AddBytes(&each.scale, sizeof each.scale);
    hash.AddBytes(each.channel_scales,
                  each.channel_scales ? each.shape[each.channel_dim] * sizeof(float) : 0);
    hash.AddBytes(each.data, each.data ? each.bytes : 0);
  }
  for (const Operation& each : graph.operations) {
    hash.AddNumbers({each.code.value, each.node, each.input_count, each.output_count});
    hash.AddText(each.code.extension ? each.code.extension : "");
  }
  hash.AddList(graph.wires);
  for (const auto* ports : {&graph.inputs, &graph.outputs}) {
    for (const Port& port : *ports) hash.AddNumbers({port.operand});
  }
}

using Visit = std::function<void(const std::string& path, const struct stat& status)>;

// Visits everything under `folder`, in order of name, and a folder after its content.
void Walk(const std::string& folder, const Visit& visit) {
  dirent** entries = nullptr;
  const int count = scandir(folder.c_str(), &entries, nullptr, alphasort);
  for (int i = 0; i < count; ++i) {
    const std::string_view name = entries[i]->d_name;
    const std::string path = StrCat(folder, '/', name);
    struct stat status;
    if (name != "." && name != ".." && lstat(path.c_str(), &status) == 0) {
      if (S_ISDIR(status.st_mode)) Walk(path, visit);
      visit(path, status);
    }
    std::free(entries[i]);
  }
  std::free(entries);
}

// Changes when a file is written or replaced.
std::string Listing(const std::string& folder) {
  std::string listing;
  Walk(folder, [&](const std::string& path, const struct stat& status) {
    if (status.st_size == 0 || !S_ISREG(status.st_mode)) return;
    listing +=
        StrCat(path, ' ', status.st_size, ' ', status.st_mtim.tv_sec, '.', status.st_mtim.tv_nsec);
  });
  return listing;
}

std::string ContentDigest(const std::string& folder) {
  Hash hash;
  std::vector<char> chunk(kChunkBytes);
  Walk(folder, [&](const std::string& path, const struct stat& status) {
    if (!S_ISREG(status.st_mode)) return;
    hash.AddText(path.substr(folder.size()));
    const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC);
    if (file < 0) return;
    for (ssize_t size; (size = read(file, chunk.data(), chunk.size())) > 0;) {
      hash.AddBytes(chunk.data(), size);
    }
    close(file);
  });
  return Hex(hash);
}

}  // namespace

CacheEntry::CacheEntry(const std::string& cache_dir, std::string_view model_token,
                       const Runtime& runtime, const CompileSettings& settings,
                       const Graph& graph) {
  Hash hash;
  const auto& [preference, priority, hint, fp16, options] = settings;
  hash.AddNumbers({preference, priority, hint, fp16, runtime.picks_devices()});
  hash.AddText(options);
  hash.AddText(model_token);
  hash.AddText(StrCat(runtime.name(), ' ', Join(runtime.accelerators(), ",")));
  AddGraph(hash, graph);
  folder_ = StrCat(cache_dir, "/neuron_delegate/", Hex(hash).substr(0, 32));
  slot_.folder = folder_ + "/files";

  hash.AddText(runtime.Identity());
  // The adapter takes more compile options from this variable.
  if (const char* more = std::getenv("MTKNN_ADAPTER_COMPILER_OPTIONS")) hash.AddText(more);
  token_ = Hex(hash);
  std::memcpy(slot_.token, hash.Digest().data(), sizeof slot_.token);
}

CacheEntry::~CacheEntry() {
  if (state_ == kCompiling) Write(kEmpty, "");
  if (record_ >= 0) close(record_);
}

Status CacheEntry::Open() {
  for (size_t end = 0; end != std::string::npos;) {
    end = slot_.folder.find('/', end + 1);
    mkdir(slot_.folder.substr(0, end).c_str(), 0700);
  }
  record_ = open((folder_ + "/record").c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600);
  int locked = -1;
  while (record_ >= 0 && (locked = flock(record_, LOCK_EX)) != 0 && errno == EINTR) {
  }
  if (locked != 0) return Error("cannot use ", folder_, ": ", std::strerror(errno));

  std::string text(kChunkBytes, '\0');
  text.resize(std::max<ssize_t>(0, read(record_, text.data(), text.size())));
  const auto words = Split(text, ' ');
  if (words.size() < 3 || words[0] != token_) return {};
  if (words[1] == kStates[kCompiled] && words[2] == ContentDigest(slot_.folder)) {
    state_ = kCompiled;
    listing_ = Listing(slot_.folder);
  } else if (words[1] == kStates[kCompiling]) {
    deaths_ = std::atoi(words[2].data());
  } else if (words[1] == kStates[kRefused]) {
    for (size_t i = 2; i < words.size(); ++i) refused_.push_back(std::atoi(words[i].data()));
  }
  return {};
}

void CacheEntry::Restart() {
  std::remove(slot_.folder.c_str());  // In case it is not a folder.
  Walk(slot_.folder,
       [](const std::string& path, const struct stat&) { std::remove(path.c_str()); });
  mkdir(slot_.folder.c_str(), 0700);
  Write(kCompiling, StrCat(deaths_ + 1LL));
}

bool CacheEntry::Seal() {
  // A runtime that was not content with the files has written new ones.
  if (compiled() && !listing_.empty() && listing_ == Listing(slot_.folder)) return true;
  Write(kCompiled, ContentDigest(slot_.folder));
  return false;
}

void CacheEntry::RecordRefused(const std::vector<int>& nodes) { Write(kRefused, Join(nodes, " ")); }

void CacheEntry::Write(State state, const std::string& detail) {
  state_ = state;
  const std::string text = StrCat(token_, ' ', kStates[state], ' ', detail, '\n');
  // A record that is missing or cut short only costs a compile.
  if (ftruncate(record_, 0) != 0 || pwrite(record_, text.data(), text.size(), 0) < 0)
    state_ = kEmpty;
}

}  // namespace neuron_delegate
