#include "reference/array.h"

#include <bromide/error.h>
#include <bromide/float16.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "support/text.h"

namespace bromide::reference {
namespace {

template <typename T>
constexpr bool kIsReal = !std::is_integral_v<T>;

// Elements move by memcpy because callers' memory may be misaligned.
template <typename T>
Lane read(const char* base, int64_t offset) {
  T element;
  std::memcpy(&element, base + offset * static_cast<int64_t>(sizeof(T)), sizeof(T));
  if constexpr (kIsReal<T>) {
    return {.f = static_cast<double>(element)};
  } else {
    return {.i = static_cast<int64_t>(element)};
  }
}

template <typename T>
void write(char* base, int64_t offset, Lane value) {
  T element;
  if constexpr (kIsReal<T>) {
    element = static_cast<T>(value.f);
  } else {
    element = static_cast<T>(value.i);
  }
  std::memcpy(base + offset * static_cast<int64_t>(sizeof(T)), &element, sizeof(T));
}

template <typename Visit>
void with_element_type(Type type, Visit visit) {
  if (type.is_bfloat()) return visit(bfloat16_t());
  const bool is_signed = type.is_int();
  switch (type.bytes()) {
    case 1: return is_signed ? visit(int8_t()) : visit(uint8_t());
    case 2:
      if (type.is_float()) return visit(float16_t());
      return is_signed ? visit(int16_t()) : visit(uint16_t());
    case 4:
      if (type.is_float()) return visit(float());
      return is_signed ? visit(int32_t()) : visit(uint32_t());
    default: return type.is_float() ? visit(double()) : visit(int64_t());
  }
}

}  // namespace

Array Array::reading(std::string name, const RawBuffer& buffer) {
  return {std::move(name), buffer.type(), buffer.shape(), const_cast<void*>(buffer.host())};
}

Array Array::writing(std::string name, RawBuffer buffer) {
  return {std::move(name), buffer.type(), buffer.shape(), buffer.mutable_host()};
}

Array Array::allocate(std::string name, Type type, std::vector<Dimension> shape) {
  int64_t elements = 1;
  bool overflows = false;
  for (Dimension& dim : shape) {
    dim.stride = elements;
    overflows |= __builtin_mul_overflow(elements, dim.extent, &elements);
  }
  constexpr int64_t kMostElements = int64_t{1} << 36;
  void* data = overflows || elements > kMostElements
                   ? nullptr
                   : std::calloc(std::max<int64_t>(elements, 1), type.bytes());
  if (data == nullptr) {
    throw OutOfMemory(concat("the reference evaluator has no memory for '", name, "' over ",
                             region_text(shape), ". Check with a smaller input."));
  }
  return {std::move(name), type, std::move(shape), data, std::shared_ptr<void>(data, std::free)};
}

void Array::load(const Positions& positions, Lane* __restrict out, int count) const {
  const auto* base = static_cast<const char*>(data);
  with_element_type(type, [=]<typename T>(T) {
    const auto [first, step, offsets] = positions;
    if (offsets != nullptr) {
      for (int i = 0; i < count; ++i) out[i] = read<T>(base, first + offsets[i]);
    } else if (step == 1) {
      for (int i = 0; i < count; ++i) out[i] = read<T>(base, first + i);
    } else {
      for (int i = 0; i < count; ++i) out[i] = read<T>(base, first + i * step);
    }
  });
  if (!type.is_bool()) return;
  for (int i = 0; i < count; ++i) out[i].u = out[i].u != 0 ? 1 : 0;
}

void Array::store(const Positions& positions, const Lane* values, int count) const {
  auto* base = static_cast<char*>(data);
  with_element_type(type, [=]<typename T>(T) {
    const auto [first, step, offsets] = positions;
    for (int i = 0; i < count; ++i) {
      write<T>(base, first + (offsets != nullptr ? offsets[i] : i * step), values[i]);
    }
  });
}

Positions Array::row(const std::vector<int>& start) const {
  Positions positions{.step = shape.empty() ? 0 : shape[0].stride};
  for (size_t d = 0; d < shape.size(); ++d) {
    positions.first += (int64_t{start[d]} - shape[d].min) * shape[d].stride;
  }
  return positions;
}

void for_each_row(const std::vector<Dimension>& region,
                  FunctionRef<void(const std::vector<int>& start, int count)> visit) {
  std::vector<int> start;
  for (const Dimension& dim : region) {
    if (dim.extent <= 0) return;
    start.push_back(dim.min);
  }
  if (region.empty()) return visit(start, 1);
  const auto left = [&](size_t d) { return int64_t{region[d].min} + region[d].extent - start[d]; };
  for (size_t d = 0; d < region.size();) {
    visit(start, static_cast<int>(std::min<int64_t>(left(0), kBatch)));
    for (d = 0; d < region.size(); ++d) {
      const int step = d == 0 ? kBatch : 1;
      if (left(d) > step) {
        start[d] += step;
        break;
      }
      start[d] = region[d].min;
    }
  }
}

void copy_region(const Array& from, const Array& to, const std::vector<Dimension>& region) {
  Lane lanes[kBatch];
  for_each_row(region, [&](const std::vector<int>& start, int count) {
    from.load(from.row(start), lanes, count);
    to.store(to.row(start), lanes, count);
  });
}

bool same_region(const std::vector<Dimension>& a, const std::vector<Dimension>& b) {
  return std::equal(a.begin(), a.end(), b.begin(), b.end(), [](const auto& p, const auto& q) {
    return p.min == q.min && p.extent == q.extent;
  });
}

std::string region_text(const std::vector<Dimension>& region) {
  const auto span = [](const Dimension& dim) {
    return dim.extent <= 0 ? "empty" : concat(dim.min, "..", int64_t{dim.min} + dim.extent - 1);
  };
  return concat('[', join(region, ", ", span), ']');
}

}  // namespace bromide::reference
