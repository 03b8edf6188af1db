// libandroid: hardware buffers, shared memory, tracing and properties.

#include <sys/syscall.h>
#include <unistd.h>

#include "neuron_delegate/native/virtual/link.h"

namespace neuron_delegate::phone {

constexpr size_t kDescriptorSize = 40;

FORWARD(int, AHardwareBuffer_allocate, (void* desc, void* out), {desc, kDescriptorSize}, out)
FORWARD(int, AHardwareBuffer_isSupported, (void* desc), {desc, kDescriptorSize})
FORWARD(void, AHardwareBuffer_acquire, (void* buffer), buffer)
FORWARD(void, AHardwareBuffer_release, (void* buffer), buffer)
FORWARD(void, AHardwareBuffer_describe, (void* buffer, void* out), buffer, out)
FORWARD(int, AHardwareBuffer_lock, (void* buffer, uint64_t usage, int32_t, void*, void* out),
        buffer, usage, out)
FORWARD(int, AHardwareBuffer_unlock, (void* buffer, void* fence), buffer, fence)
FORWARD(bool, ATrace_isEnabled, (), )
FORWARD(void, ATrace_beginSection, (const char* name), name)
FORWARD(void, ATrace_endSection, (), )
// On a phone this is in libc, where dlsym finds it through a handle to libandroid.
FORWARD(int, __system_property_get, (const char* name, char* out), name, static_cast<void*>(out))

EXPORT int ASharedMemory_create(const char* name, size_t size) {
  if (Call("ASharedMemory_create", {name, size}) != 0) return -1;
  constexpr unsigned kCloseOnExec = 1;  // Bionic declares memfd_create only from API 30.
  const auto fd = static_cast<int>(syscall(SYS_memfd_create, "ashmem", kCloseOnExec));
  if (ftruncate(fd, static_cast<off_t>(size)) == 0) return fd;
  close(fd);
  return -1;
}

}  // namespace neuron_delegate::phone
