#ifndef NEURON_DELEGATE_NATIVE_BASE_LOG_H_
#define NEURON_DELEGATE_NATIVE_BASE_LOG_H_

#include <string>

namespace neuron_delegate {

enum class Severity { kInfo = 4, kWarning = 5, kError = 6 };  // Android's priorities.

// Writes one line to standard error and, where there is one, to logcat (tag NeuronDelegate).
void Log(Severity severity, const std::string& line);

}  // namespace neuron_delegate

#endif  // NEURON_DELEGATE_NATIVE_BASE_LOG_H_
