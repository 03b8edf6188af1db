// A 256-bit hash that runs at the speed of memory. It guards against accidents, not attackers.
#ifndef NEURON_DELEGATE_NATIVE_DELEGATE_HASH_H_
#define NEURON_DELEGATE_NATIVE_DELEGATE_HASH_H_

#include <array>
#include <cstdint>
#include <cstring>
#include <string_view>
#include <vector>

namespace neuron_delegate {

// Every step is one-to-one both in the state and in the word that it takes in, and the whole state
// is the result. So two inputs that differ within one word, as by one weight, cannot collide.
class Hash {
 public:
  void AddBytes(const void* data, size_t size) {
    const char* bytes = static_cast<const char*>(data);
    Block state = state_;  // A local, which the bytes cannot alias, stays in registers.
    for (size_t left = size; left >= sizeof(Block); left -= sizeof(Block), bytes += sizeof(Block)) {
      Absorb(state, bytes);
    }
    char tail[sizeof(Block)] = {};
    if (size % sizeof tail) std::memcpy(tail, bytes, size % sizeof tail);
    Absorb(state, tail);
    state[0] = Step(state[0], size);
    state_ = state;
  }

  void AddText(std::string_view text) { AddBytes(text.data(), text.size()); }

  template <typename T>
  void AddList(const std::vector<T>& values) {
    AddBytes(values.data(), values.size() * sizeof(T));
  }

  void AddNumbers(std::initializer_list<int64_t> values) {
    AddBytes(values.begin(), values.size() * sizeof(int64_t));
  }

  std::array<uint8_t, 32> Digest() const {
    Block state = state_;
    for (size_t i = 0; i < 12; ++i) state[(i + 1) % 4] = Step(state[(i + 1) % 4], state[i % 4]);
    std::array<uint8_t, 32> digest;
    std::memcpy(digest.data(), state.data(), digest.size());
    return digest;
  }

 private:
  using Block = std::array<uint64_t, 4>;

  static uint64_t Step(uint64_t lane, uint64_t word) {
    lane += word * 0xbf58476d1ce4e5b9;
    return (lane << 29 | lane >> 35) * 0x9e3779b97f4a7c15;
  }

  static void Absorb(Block& state, const char* bytes) {
    Block words;
    std::memcpy(words.data(), bytes, sizeof words);
    state = {Step(state[0], words[0]), Step(state[1], words[1]), Step(state[2], words[2]),
             Step(state[3], words[3])};
  }

  Block state_ = {1, 2, 3, 4};
};

}  // namespace neuron_delegate

#endif  // NEURON_DELEGATE_NATIVE_DELEGATE_HASH_H_
