#pragma once

#include <initializer_list>
#include <utility>
#include <vector>

#include "support/hash.h"

namespace bromide::testing {

/// Random choices that are the same with every standard library.
class Dice {
 public:
  Dice(uint64_t seed, uint64_t stream) : state_(hash_combine(seed, stream)) {}

  uint64_t bits() { return hash_combine(state_, ++count_); }
  /// Both ends are included.
  int between(int low, int high) { return low + static_cast<int>(bits() % (high - low + 1)); }
  bool chance(int percent) { return between(0, 99) < percent; }
  size_t index(size_t size) { return bits() % size; }

  template <typename T>
  T pick(std::initializer_list<T> items) {
    return items.begin()[index(items.size())];
  }
  template <typename T>
  const T& pick(const std::vector<T>& items) {
    return items[index(items.size())];
  }
  template <typename T>
  void shuffle(std::vector<T>& items) {
    for (size_t i = items.size(); i > 1; --i) std::swap(items[i - 1], items[index(i)]);
  }

 private:
  uint64_t state_, count_ = 0;
};

}  // namespace bromide::testing
