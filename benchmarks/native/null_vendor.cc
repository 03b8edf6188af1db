// NNAPI, Neuron, libandroid and the performance locks of a phone whose accelerator accepts every
// operation and computes nothing. What is left to time is the delegate itself.
//
// Every object is a heap block that reads its parent, so a sanitizer sees a leak or a wrong order
// of freeing. NullVendorFailCall makes any one call fail.
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <string>

namespace {

constexpr int kFailed = 5;

std::atomic<long> calls_until_failure{0};

int Result() {
  if (calls_until_failure.load(std::memory_order_relaxed) <= 0) return 0;
  return --calls_until_failure == 0 ? kFailed : 0;
}

struct Object {
  Object* parent;
  size_t count = 0;  // A model's operations, or a hardware buffer's references.
  std::string cache_file = {};
};

int Use(const Object* object) {
  for (; object; object = object->parent) asm volatile("" ::"r"(object->count));
  return Result();
}

int Create(Object* parent, Object** made) {
  if (const int result = Use(parent)) return result;
  *made = new Object{parent};
  return 0;
}

void Free(Object* object) {
  if (object && object->parent) asm volatile("" ::"r"(object->parent->count));
  delete object;
}

template <typename T, typename Value>
int Answer(T* out, Value value) {
  if (const int result = Result()) return result;
  *out = value;
  return 0;
}

int Supported(const Object* model, bool* supported) {
  if (const int result = Result()) return result;
  std::memset(supported, true, model->count);
  return 0;
}

int Finish(const Object* compilation) {
  if (const int result = Use(compilation)) return result;
  if (compilation->cache_file.empty()) return 0;
  const int file = open(compilation->cache_file.c_str(), O_WRONLY | O_CREAT | O_EXCL, 0600);
  return file >= 0 && (write(file, "compiled", 8) != 8 || close(file) != 0) ? kFailed : 0;
}

struct Description {
  uint32_t width, height, layers, format;
  uint64_t usage;
  uint32_t stride, reserved[3];
};

struct HardwareBuffer : Object {
  Description description;
  void* data;
};

Object the_device{nullptr};

}  // namespace

#define NEURON(name, parameters, body) \
  extern "C" auto Neuron##name parameters { return body; }
#define NNAPI(name, parameters, body) \
  extern "C" auto ANeuralNetworks##name parameters { return body; }
#define BOTH(name, parameters, body) NEURON(name, parameters, body) NNAPI(name, parameters, body)
// A function whose other arguments do not matter here.
#define USES(api, name) api(name, (Object * object), Use(object))

// clang-format off
NEURON(_getVersion, (uint8_t* version), Answer(version, 8))
NEURON(_getL1MemorySizeKb, (uint32_t* size), Answer(size, 1024))
NNAPI(_getRuntimeFeatureLevel, (), int64_t{1000008})
BOTH(_getDeviceCount, (uint32_t* count), Answer(count, 1))
BOTH(_getDevice, (uint32_t, Object** device), Answer(device, &the_device))
BOTH(Device_getName, (Object*, const char** name), Answer(name, "null-accelerator"))
NNAPI(Device_getVersion, (Object*, const char** version), Answer(version, "1"))
NNAPI(Device_getType, (Object*, int32_t* type), Answer(type, 4))
NNAPI(Device_getFeatureLevel, (Object*, int64_t* level), Answer(level, 1000008))
NNAPI(Device_getExtensionSupport, (Object*, const char*, bool* has), Answer(has, false))

BOTH(Model_create, (Object** model), Create(nullptr, model))
BOTH(Model_addOperation, (Object* model), Answer(&model->count, model->count + 1))
NEURON(Model_getSupportedOperations, (Object* model, bool* out), Supported(model, out))
BOTH(Model_getSupportedOperationsForDevices, (Object* model, void*, uint32_t, bool* out), Supported(model, out))
BOTH(Compilation_create, (Object* model, Object** made), Create(model, made))
BOTH(Compilation_createForDevices, (Object* model, void*, uint32_t, Object** made), Create(model, made))
BOTH(Compilation_setCaching, (Object* self, const char* folder), Answer(&self->cache_file, folder + std::string("/model")))
BOTH(Compilation_finish, (Object* compilation), Finish(compilation))
NNAPI(Memory_createFromFd, (size_t, int, int, size_t, Object** made), Create(nullptr, made))
BOTH(Memory_createFromAHardwareBuffer, (Object* buffer, Object** made), Create(buffer, made))
BOTH(Execution_create, (Object* compilation, Object** made), Create(compilation, made))
NNAPI(Burst_create, (Object* compilation, Object** made), Create(compilation, made))
NNAPI(Execution_startCompute, (Object* execution, Object** event), Create(execution, event))
BOTH(Model_free, (Object* object), Free(object))
BOTH(Compilation_free, (Object* object), Free(object))
BOTH(Memory_free, (Object* object), Free(object))
BOTH(Execution_free, (Object* object), Free(object))
NNAPI(Burst_free, (Object* object), Free(object))
NNAPI(Event_free, (Object* object), Free(object))

USES(BOTH, Model_addOperand)
USES(BOTH, Model_setOperandValue)
USES(NNAPI, Model_setOperandValueFromMemory)
USES(BOTH, Model_setOperandSymmPerChannelQuantParams)
USES(BOTH, Model_identifyInputsAndOutputs)
USES(BOTH, Model_relaxComputationFloat32toFloat16)
USES(BOTH, Model_finish)
USES(BOTH, Compilation_setPreference)
USES(BOTH, Compilation_setPriority)
USES(NNAPI, Compilation_setTimeout)
USES(NEURON, Compilation_setOptimizationHint)
USES(NEURON, Compilation_setOptimizationString)
USES(NEURON, Compilation_setL1MemorySizeKb)
USES(BOTH, Execution_setInput)
USES(BOTH, Execution_setOutput)
USES(BOTH, Execution_setInputFromMemory)
USES(BOTH, Execution_setOutputFromMemory)
USES(NEURON, Execution_setBoostHint)
USES(NEURON, Execution_setCacheFlushHint)
USES(NNAPI, Execution_setReusable)
USES(NNAPI, Execution_enableInputAndOutputPadding)
USES(NNAPI, Execution_setTimeout)
USES(BOTH, Execution_compute)
USES(NNAPI, Execution_burstCompute)
USES(NNAPI, Event_wait)
// clang-format on

extern "C" {

// Makes the nth call from now fail, or none if n is 0. Returns whether the last such call was made.
bool NullVendorFailCall(long n) { return calls_until_failure.exchange(n) <= 0; }

int ASharedMemory_create(const char* name, size_t bytes) {
  const int file = Result() ? -1 : memfd_create(name, MFD_CLOEXEC);
  return file >= 0 && ftruncate(file, bytes) == 0 ? file : -1;
}

int AHardwareBuffer_allocate(const Description* description, HardwareBuffer** made) {
  if (const int result = Result()) return result;
  *made = new HardwareBuffer{{nullptr, 1}, *description, std::calloc(description->width, 1)};
  return 0;
}

void AHardwareBuffer_acquire(HardwareBuffer* buffer) { ++buffer->count; }

void AHardwareBuffer_release(HardwareBuffer* buffer) {
  if (--buffer->count > 0) return;
  std::free(buffer->data);
  delete buffer;
}

void AHardwareBuffer_describe(HardwareBuffer* buffer, Description* out) {
  *out = buffer->description;
}

int AHardwareBuffer_lock(HardwareBuffer* buffer, uint64_t, int32_t, void*, void** data) {
  return Answer(data, buffer->data);
}

int AHardwareBuffer_unlock(HardwareBuffer*) { return 0; }

void ATrace_beginSection(const char*) {}
void ATrace_endSection() {}

int32_t acquirePerfParamsLockInternal() { return Result() ? -1 : 1; }
bool releasePerformanceLockInternal() { return true; }

}  // extern "C"
