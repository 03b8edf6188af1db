// Writes JSON: Json::Object().Set("name", name).Set("samples", samples).text().
#ifndef NEURON_DELEGATE_NATIVE_BASE_JSON_H_
#define NEURON_DELEGATE_NATIVE_BASE_JSON_H_

#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

namespace neuron_delegate {

// One value, held as its text. Strings, numbers, booleans and vectors convert implicitly.
class Json {
 public:
  static Json Object() { return Raw("{}"); }
  static Json Array() { return Raw("[]"); }
  static Json Raw(std::string text);  // `text` is JSON already.

  Json() = default;              // null
  Json(std::string_view value);  // Bytes that are not UTF-8 become U+FFFD.
  Json(const std::string& value) : Json(std::string_view(value)) {}
  Json(const char* value) : Json(std::string_view(value)) {}
  Json(double value);  // null unless finite

  template <typename T, typename = std::enable_if_t<std::is_integral_v<T>>>
  Json(T value)
      : text_(std::is_same_v<T, bool> ? (value ? "true" : "false") : std::to_string(value)) {}

  template <typename T>
  Json(const std::vector<T>& values) : text_("[]") {
    for (const T& value : values) Add(value);
  }

  Json& Set(std::string_view key, const Json& value);  // For an object.
  Json& Add(const Json& value);                        // For an array.

  const std::string& text() const { return text_; }

 private:
  Json& Insert(const std::string& member);

  std::string text_ = "null";
};

}  // namespace neuron_delegate

#endif  // NEURON_DELEGATE_NATIVE_BASE_JSON_H_
