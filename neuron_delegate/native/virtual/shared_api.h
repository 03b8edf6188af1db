// The functions that Neuron and NNAPI have in common, which differ only in their prefix.

#ifndef NEURON_DELEGATE_NATIVE_VIRTUAL_SHARED_API_H_
#define NEURON_DELEGATE_NATIVE_VIRTUAL_SHARED_API_H_

#include <sys/stat.h>

#include "neuron_delegate/native/virtual/link.h"

namespace neuron_delegate::phone {

struct OperandType {
  int32_t type;
  uint32_t rank;
  const uint32_t* dimensions;
  float scale;
  int32_t zero_point;
};

struct ChannelScales {
  uint32_t dimension;
  uint32_t count;
  const float* scales;
};

inline Argument Dimensions(const OperandType* type) {
  return type ? Array(type->dimensions, type->rank) : Argument(nullptr, 0);
}

inline Argument Scales(const ChannelScales* channels) {
  return channels ? Array(channels->scales, channels->count) : Argument(nullptr, 0);
}

// A small constant is copied now. Of a large one only the address is kept, and read late.
inline Argument Immediate(const void* value, size_t length) {
  return {length <= 128 ? value : nullptr, length};
}

inline int64_t FileSize(int fd) {
  struct stat status;
  return fstat(fd, &status) == 0 ? status.st_size : -1;
}

#define SHARED_API(P)                                                                              \
  FORWARD(int, P##_getDeviceCount, (void* out), out)                                               \
  FORWARD(int, P##_getDevice, (uint32_t index, void* out), index, out)                             \
  FORWARD(int, P##Device_getName, (void* d, void* out), d, out)                                    \
  FORWARD(int, P##Memory_createFromAHardwareBuffer, (void* buffer, void* out), buffer, out)        \
  FORWARD(int, P##Memory_createFromFd, (size_t size, int prot, int fd, size_t offset, void* out),  \
          size, prot, fd, offset, FileSize(fd), out)                                               \
  FORWARD(void, P##Memory_free, (void* memory), memory)                                            \
  FORWARD(int, P##Model_create, (void* out), out)                                                  \
  FORWARD(void, P##Model_free, (void* m), m)                                                       \
  FORWARD(int, P##Model_addOperand, (void* m, const OperandType* t), m, Array(t, 1),               \
          Dimensions(t))                                                                           \
  FORWARD(int, P##Model_setOperandValue, (void* m, int32_t index, void* value, size_t length), m,  \
          index, value, length, Immediate(value, length))                                          \
  FORWARD(int, P##Model_setOperandSymmPerChannelQuantParams,                                       \
          (void* m, int32_t index, const ChannelScales* c), m, index, c ? c->dimension : 0,        \
          Scales(c))                                                                               \
  FORWARD(int, P##Model_setOperandExtensionData,                                                   \
          (void* m, int32_t index, void* data, size_t length), m, index, {data, length})           \
  FORWARD(int, P##Model_addOperation,                                                              \
          (void* m, int32_t code, uint32_t ni, uint32_t* in, uint32_t no, uint32_t* out), m, code, \
          Array(in, ni), Array(out, no))                                                           \
  FORWARD(int, P##Model_identifyInputsAndOutputs,                                                  \
          (void* m, uint32_t ni, uint32_t* in, uint32_t no, uint32_t* out), m, Array(in, ni),      \
          Array(out, no))                                                                          \
  FORWARD(int, P##Model_relaxComputationFloat32toFloat16, (void* m, bool allow), m, allow)         \
  FORWARD(int, P##Model_getExtensionOperandType,                                                   \
          (void* m, const char* name, uint16_t code, void* out), m, name, code, out)               \
  FORWARD(int, P##Model_getExtensionOperationType,                                                 \
          (void* m, const char* name, uint16_t code, void* out), m, name, code, out)               \
  FORWARD(int, P##Model_finish, (void* m), m)                                                      \
  FORWARD(int, P##Model_getSupportedOperationsForDevices,                                          \
          (void* m, void** devices, uint32_t n, void* out), m, Array(devices, n), out)             \
  FORWARD(int, P##Compilation_create, (void* m, void* out), m, out)                                \
  FORWARD(int, P##Compilation_createForDevices, (void* m, void** devices, uint32_t n, void* out),  \
          m, Array(devices, n), out)                                                               \
  FORWARD(void, P##Compilation_free, (void* c), c)                                                 \
  FORWARD(int, P##Compilation_setPreference, (void* c, int32_t preference), c, preference)         \
  FORWARD(int, P##Compilation_setPriority, (void* c, int priority), c, priority)                   \
  FORWARD(int, P##Compilation_setCaching, (void* c, const char* folder, uint8_t* token), c,        \
          folder, Array(token, 32))                                                                \
  FORWARD(int, P##Compilation_finish, (void* c), c)                                                \
  FORWARD(int, P##Execution_create, (void* c, void* out), c, out)                                  \
  FORWARD(void, P##Execution_free, (void* e), e)                                                   \
  SHARED_BINDINGS(P##Execution_setInput)                                                           \
  SHARED_BINDINGS(P##Execution_setOutput)                                                          \
  FORWARD(int, P##Execution_compute, (void* e), e)                                                 \
  FORWARD(int, P##Execution_getOutputOperandRank, (void* e, int32_t at, void* out), e, at, out)    \
  FORWARD(int, P##Execution_getOutputOperandDimensions, (void* e, int32_t at, void* out), e, at,   \
          out)

#define SHARED_BINDINGS(name)                                                                      \
  FORWARD(int, name, (void* e, int32_t at, const OperandType* t, void* buffer, size_t length), e,  \
          at, Array(t, 1), Dimensions(t), buffer, length)                                          \
  FORWARD(int, name##FromMemory,                                                                   \
          (void* e, int32_t at, const OperandType* t, void* memory, size_t offset, size_t length), \
          e, at, Array(t, 1), Dimensions(t), memory, offset, length)

}  // namespace neuron_delegate::phone

#endif  // NEURON_DELEGATE_NATIVE_VIRTUAL_SHARED_API_H_
