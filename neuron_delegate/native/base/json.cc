#include "neuron_delegate/native/base/json.h"

#include <cmath>
#include <cstdio>

#include "neuron_delegate/native/base/str.h"

namespace neuron_delegate {
namespace {

// The length of the multi-byte UTF-8 character that starts `text`, or 0 if it is malformed.
size_t CharacterLength(std::string_view text) {
  const unsigned char lead = text[0];
  const size_t length = lead > 0xf4    ? 0
                        : lead >= 0xf0 ? 4
                        : lead >= 0xe0 ? 3
                        : lead >= 0xc2 ? 2
                                       : 0;
  if (length == 0 || text.size() < length) return 0;
  char32_t code = lead & (0x7f >> length);
  for (size_t i = 1; i < length; ++i) {
    if ((text[i] & 0xc0) != 0x80) return 0;
    code = code << 6 | (text[i] & 0x3f);
  }
  const char32_t least = length == 2 ? 0x80 : length == 3 ? 0x800 : 0x10000;
  const bool surrogate = code >= 0xd800 && code <= 0xdfff;
  return code >= least && code <= 0x10ffff && !surrogate ? length : 0;
}

}  // namespace

Json Json::Raw(std::string text) {
  Json json;
  json.text_ = std::move(text);
  return json;
}

Json::Json(std::string_view value) : text_("\"") {
  while (!value.empty()) {
    const unsigned char byte = value[0];
    const size_t length = byte < 0x80 ? 1 : CharacterLength(value);
    if (length == 0) {
      text_ += "\\ufffd";
    } else if (byte < 0x20) {
      char escape[8];
      std::snprintf(escape, sizeof escape, "\\u%04x", byte);
      text_ += escape;
    } else {
      if (byte == '"' || byte == '\\') text_ += '\\';
      text_ += value.substr(0, length);
    }
    value.remove_prefix(length ? length : 1);
  }
  text_ += '"';
}

Json::Json(double value) : text_(std::isfinite(value) ? StrCat(value) : "null") {}

Json& Json::Set(std::string_view key, const Json& value) {
  return Insert(Json(key).text_ + ':' + value.text_);
}

Json& Json::Add(const Json& value) { return Insert(value.text_); }

Json& Json::Insert(const std::string& member) {
  text_.insert(text_.size() - 1, text_.size() > 2 ? ',' + member : member);
  return *this;
}

}  // namespace neuron_delegate
