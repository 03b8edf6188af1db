#include "neuron_delegate/native/ops/flexbuffer.h"

#include <cstdint>
#include <cstring>
#include <string>

namespace neuron_delegate::ops {
namespace {

enum Type { kInt = 1, kUint = 2, kFloat = 3, kMap = 9, kBool = 26 };

template <typename T>
T FromBits(uint64_t bits) {
  T value;
  std::memcpy(&value, &bits, sizeof value);
  return value;
}

}  // namespace

// A buffer ends with its root: an offset, a type and the offset's width. Offsets point backward. A
// map is its values and then their types, after its keys' offset, their width and its size.
std::optional<double> FlexNumber(std::string_view map, std::string_view key) {
  bool sound = true;
  const auto read = [&](uint64_t at, uint64_t width) {
    uint64_t bits = 0;
    sound = sound && width >= 1 && width <= 8 && at < map.size() && width <= map.size() - at;
    if (sound) std::memcpy(&bits, map.data() + at, width);
    return bits;
  };
  const auto follow = [&](uint64_t at, uint64_t width) { return at - read(at, width); };

  const uint64_t root_width = read(map.size() - 1, 1), root_type = read(map.size() - 2, 1);
  if (root_type >> 2 != kMap) return std::nullopt;
  const uint64_t width = uint64_t{1} << (root_type & 3);
  const uint64_t values = follow(map.size() - 2 - root_width, root_width);
  const uint64_t size = read(values - width, width), key_width = read(values - 2 * width, width);
  const uint64_t keys = follow(values - 3 * width, width);

  const std::string wanted = std::string(key) + '\0';
  for (uint64_t i = 0; sound && i < size; ++i) {
    const uint64_t name = follow(keys + i * key_width, key_width);
    if (name >= map.size() || map.substr(name, wanted.size()) != wanted) continue;
    const uint64_t bits = read(values + i * width, width);
    const uint64_t type = read(values + size * width + i, 1) >> 2;
    const int unused = 64 - 8 * width;
    if (!sound) break;
    if (type == kInt) return static_cast<int64_t>(bits << unused) >> unused;
    if (type == kUint || type == kBool) return bits;
    if (type == kFloat) return width == 8 ? FromBits<double>(bits) : FromBits<float>(bits);
  }
  return std::nullopt;
}

}  // namespace neuron_delegate::ops
