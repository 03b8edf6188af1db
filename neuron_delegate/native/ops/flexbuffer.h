// Reads the FlexBuffer maps in which custom and composite ops keep their options.
#ifndef NEURON_DELEGATE_NATIVE_OPS_FLEXBUFFER_H_
#define NEURON_DELEGATE_NATIVE_OPS_FLEXBUFFER_H_

#include <optional>
#include <string_view>

namespace neuron_delegate::ops {

// The number or boolean under `key`. Nothing if there is none, or if `map` is malformed.
std::optional<double> FlexNumber(std::string_view map, std::string_view key);

}  // namespace neuron_delegate::ops

#endif  // NEURON_DELEGATE_NATIVE_OPS_FLEXBUFFER_H_
