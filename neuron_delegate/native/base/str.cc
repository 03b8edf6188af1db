#include "neuron_delegate/native/base/str.h"

#include <cstdio>

namespace neuron_delegate {

void AppendText(std::string& out, std::string_view text) { out += text; }

void AppendInteger(std::string& out, long long value) { out += std::to_string(value); }

void AppendReal(std::string& out, double value) {
  char text[32];
  std::snprintf(text, sizeof text, "%.9g", value);
  out += text;
}

std::string_view Trim(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n";
  const size_t first = text.find_first_not_of(kSpace);
  if (first == text.npos) return {};
  return text.substr(first, text.find_last_not_of(kSpace) - first + 1);
}

std::vector<std::string_view> Split(std::string_view text, char separator) {
  std::vector<std::string_view> pieces;
  while (!text.empty()) {
    const size_t end = text.find(separator);
    if (const auto piece = Trim(text.substr(0, end)); !piece.empty()) pieces.push_back(piece);
    text.remove_prefix(end == text.npos ? text.size() : end + 1);
  }
  return pieces;
}

}  // namespace neuron_delegate
