// Success, or a sentence that says what went wrong.
#ifndef NEURON_DELEGATE_NATIVE_BASE_STATUS_H_
#define NEURON_DELEGATE_NATIVE_BASE_STATUS_H_

#include <string>
#include <utility>

#include "neuron_delegate/native/base/str.h"

namespace neuron_delegate {

class [[nodiscard]] Status {
 public:
  Status() = default;  // Success. Allocates nothing.
  explicit Status(std::string message) : ok_(false), message_(std::move(message)) {}

  bool ok() const { return ok_; }
  const std::string& message() const { return message_; }

 private:
  bool ok_ = true;
  std::string message_;
};

template <typename... Pieces>
Status Error(const Pieces&... pieces) {
  return Status(StrCat(pieces...));
}

}  // namespace neuron_delegate

#define NEURON_RETURN_IF_ERROR(expression)                          \
  do {                                                              \
    if (auto status_ = (expression); !status_.ok()) return status_; \
  } while (false)

#endif  // NEURON_DELEGATE_NATIVE_BASE_STATUS_H_
