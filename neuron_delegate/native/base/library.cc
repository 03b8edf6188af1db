#include "neuron_delegate/native/base/library.h"

#include <dlfcn.h>

namespace neuron_delegate {

Library::Library(const std::string& name) : handle_(dlopen(name.c_str(), RTLD_LAZY | RTLD_LOCAL)) {
  if (!handle_) error_ = dlerror();
}

void* Library::Address(const std::string& symbol) const {
  return handle_ ? dlsym(handle_, symbol.c_str()) : nullptr;
}

}  // namespace neuron_delegate
