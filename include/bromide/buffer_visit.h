// How Buffer visits its elements. Nothing here is for direct use.
#pragma once

#include <bromide/raw_buffer.h>

#include <cstddef>
#include <type_traits>
#include <utility>
#include <vector>

namespace bromide::detail {

template <typename T>
inline constexpr bool is_index = std::is_integral_v<T> || std::is_enum_v<T>;
template <typename... Ts>
using IfIndices = std::enable_if_t<(is_index<Ts> && ...), int>;

/// The coordinates of a buffer's elements in storage order, one row of the innermost dimension at a
/// time. Only the first `rank` dimensions are visited.
class RowWalk {
 public:
  RowWalk(const RawBuffer& buffer, int rank);

  bool done() const { return done_; }
  void next();
  int* position() { return position_.data(); }
  size_t inner() const { return inner_; }
  int row_length() const { return row_length_; }
  /// Where the row starts in a buffer of the same region, and its step there, in elements.
  ptrdiff_t start_in(const RawBuffer& buffer) const;
  ptrdiff_t step_in(const RawBuffer& buffer) const;
  /// Throws RuntimeError unless `other` has the same region.
  void require_region(const RawBuffer& other) const;

 private:
  std::vector<Dimension> shape_;
  std::vector<int> order_, position_;
  size_t inner_ = 0;
  int row_length_ = 1;
  bool done_ = false;
};

template <typename F, typename... Ints>
constexpr int count_coordinates() {
  if constexpr (std::is_invocable_v<F, Ints...>) {
    return sizeof...(Ints);
  } else if constexpr (sizeof...(Ints) < 16) {
    return count_coordinates<F, int, Ints...>();
  } else {
    return -1;
  }
}

template <typename F, size_t... I>
decltype(auto) call_at(F& function, [[maybe_unused]] const int* position,
                       std::index_sequence<I...>) {
  return function(position[I]...);
}

template <typename T>
struct Row {
  T* first;
  ptrdiff_t step;
};

template <typename F, typename... Ts>
void visit_rows(F& function, int length, Row<Ts>... rows) {
  const bool dense = (true && ... && (rows.step == 1));
  if (dense) {
    for (int i = 0; i < length; ++i) function(rows.first[i]...);
  } else {
    for (int i = 0; i < length; ++i) function(rows.first[i * rows.step]...);
  }
}

template <typename F, typename First, typename... Others>
void visit_values(F& function, First& first, Others&... others) {
  RowWalk walk(first, first.dimensions());
  (walk.require_region(others), ...);
  const auto row = [&walk](auto& buffer) {
    auto* data = buffer.data();
    return Row<std::remove_pointer_t<decltype(data)>>{data + walk.start_in(buffer),
                                                      walk.step_in(buffer)};
  };
  for (; !walk.done(); walk.next()) {
    visit_rows(function, walk.row_length(), row(first), row(others)...);
  }
}

template <typename Array>
std::vector<int> array_extents() {
  std::vector<int> extents;
  if constexpr (std::is_array_v<Array>) {
    extents = array_extents<std::remove_extent_t<Array>>();
    extents.push_back(static_cast<int>(std::extent_v<Array>));
  }
  return extents;
}

}  // namespace bromide::detail
