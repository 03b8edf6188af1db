// Carries the calls of a vendor library to the virtual phone's service, which decides everything.
// neuron_delegate/virtual/link.py is the other end, and describes the protocol.

#ifndef NEURON_DELEGATE_NATIVE_VIRTUAL_LINK_H_
#define NEURON_DELEGATE_NATIVE_VIRTUAL_LINK_H_

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <type_traits>

#define EXPORT extern "C" __attribute__((visibility("default")))

// Defines an exported function that passes the remaining arguments to the service. Handles and
// the places for results are both declared as `void*`: the service knows which is which.
#define FORWARD(Result, name, parameters, ...)                                        \
  EXPORT Result name parameters {                                                     \
    return static_cast<Result>(::neuron_delegate::phone::Call(#name, {__VA_ARGS__})); \
  }

namespace neuron_delegate::phone {

// One argument of a call. It borrows whatever it points to.
struct Argument {
  enum class Kind { kInteger, kReal, kText, kBytes };

  template <typename T, typename = std::enable_if_t<std::is_integral_v<T>>>
  Argument(T value) : kind(Kind::kInteger), integer(static_cast<int64_t>(value)) {}
  Argument(const void* address) : Argument(reinterpret_cast<uintptr_t>(address)) {}
  Argument(float value) : kind(Kind::kReal), real(value) {}
  Argument(const char* text) : kind(Kind::kText), data(text) {}
  Argument(const void* bytes, size_t count) : kind(Kind::kBytes), data(bytes), size(count) {}

  Kind kind;
  int64_t integer = 0;
  double real = 0;
  const void* data = nullptr;
  size_t size = 0;
};

// Sends the elements themselves, not their address.
template <typename T>
Argument Array(const T* elements, size_t count) {
  return {elements, count * sizeof(T)};
}

// Returns the service's result once the call's modelled time has passed. Safe on any thread.
int64_t Call(const char* name, std::initializer_list<Argument> arguments);

}  // namespace neuron_delegate::phone

#endif  // NEURON_DELEGATE_NATIVE_VIRTUAL_LINK_H_
