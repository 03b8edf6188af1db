#include "neuron_delegate/native/runtime/buffer.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "neuron_delegate/native/runtime/android.h"

namespace neuron_delegate {
namespace {

constexpr uint32_t kBlobFormat = 0x21;
constexpr uint64_t kCpuRead = 0x0f, kCpuWrite = 0xf0;
constexpr uint64_t kCpuOften = 0x33, kCpuRarely = 0x22;  // "Rarely" gives uncached memory.

}  // namespace

Status Buffer::Allocate(Kind kind, size_t bytes, std::shared_ptr<Buffer>& buffer) {
  auto made = std::make_shared<Buffer>(kind);
  if (kind == kHeap || kind == kShared) {
    NEURON_RETURN_IF_ERROR(made->Map(bytes));
  } else {
    if (bytes > UINT32_MAX) return Error(bytes, " bytes are too many for a hardware buffer");
    const auto width = static_cast<uint32_t>(bytes);
    const HardwareBufferDescription description{
        width, 1, 1, kBlobFormat, kind == kCacheable ? kCpuOften : kCpuRarely, width, 0, 0};
    AHardwareBuffer* hardware = nullptr;
    if (const int result = Android::Get().allocate(&description, &hardware)) {
      return Error("AHardwareBuffer_allocate returned ", result, " for ", bytes, " bytes");
    }
    made->hardware_ = hardware;
    NEURON_RETURN_IF_ERROR(made->Lock());
  }
  buffer = std::move(made);
  return {};
}

Status Buffer::Import(AHardwareBuffer* hardware, std::shared_ptr<Buffer>& buffer) {
  auto made = std::make_shared<Buffer>(kForeign);
  Android::Get().acquire(hardware);
  made->hardware_ = hardware;
  NEURON_RETURN_IF_ERROR(made->Lock());
  buffer = std::move(made);
  return {};
}

Buffer::~Buffer() {
  if (hardware_) {
    if (data_) Android::Get().unlock(hardware_, nullptr);
    Android::Get().release(hardware_);
  } else if (data_) {
    munmap(data_, bytes_);
  }
  if (fd_ >= 0) close(fd_);
}

Status Buffer::Map(size_t bytes) {
  if (kind_ == kShared) {
    fd_ = Android::Get().create_shared_memory("neuron_delegate", bytes);
    if (fd_ < 0) return Error("ASharedMemory_create failed for ", bytes, " bytes");
  }
  const int flags = kind_ == kShared ? MAP_SHARED : MAP_PRIVATE | MAP_ANONYMOUS;
  void* data = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, flags, fd_, 0);
  if (data == MAP_FAILED) return Error("cannot map ", bytes, " bytes: ", std::strerror(errno));
  data_ = data;
  bytes_ = bytes;
  return {};
}

Status Buffer::Lock() {
  HardwareBufferDescription description{};
  Android::Get().describe(hardware_, &description);
  const uint64_t usage = description.usage & (kCpuRead | kCpuWrite);
  if (description.format != kBlobFormat) return Error("the hardware buffer is not a BLOB");
  if (!(usage & kCpuRead) || !(usage & kCpuWrite)) {
    return Error("the hardware buffer's usage does not let the CPU both read and write it");
  }
  void* data = nullptr;
  if (const int result = Android::Get().lock(hardware_, usage, -1, nullptr, &data)) {
    return Error("AHardwareBuffer_lock returned ", result);
  }
  data_ = data;
  bytes_ = description.width;
  return {};
}

}  // namespace neuron_delegate
