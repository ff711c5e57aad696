#pragma once

#include <algorithm>
#include <vector>

namespace bromide::autoschedule {

/// Sorts a short list by `key`, keeping ties in their order so that schedules are reproducible.
template <typename T, typename Key>
void order_by(std::vector<T>& items, Key key) {
  for (auto next = items.begin(); next != items.end(); ++next) {
    const auto place = std::upper_bound(items.begin(), next, *next,
                                        [&](const T& a, const T& b) { return key(a) < key(b); });
    std::rotate(place, next, next + 1);
  }
}

}  // namespace bromide::autoschedule
