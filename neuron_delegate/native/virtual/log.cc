// liblog.

#include <cstdarg>
#include <cstdio>

#include "neuron_delegate/native/virtual/link.h"

namespace neuron_delegate::phone {

FORWARD(int, __android_log_write, (int priority, const char* tag, const char* text), priority, tag,
        text)

EXPORT int __android_log_vprint(int priority, const char* tag, const char* format, va_list values) {
  char text[1024];  // Android cuts a formatted line at this length too.
  std::vsnprintf(text, sizeof(text), format, values);
  return __android_log_write(priority, tag, text);
}

EXPORT int __android_log_print(int priority, const char* tag, const char* format, ...) {
  va_list values;
  va_start(values, format);
  const int result = __android_log_vprint(priority, tag, format, values);
  va_end(values);
  return result;
}

}  // namespace neuron_delegate::phone
