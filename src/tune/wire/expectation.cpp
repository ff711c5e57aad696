#include "tune/wire/expectation.h"

#include <bromide/error.h>
#include <bromide/float16.h>

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <cstring>

#include "runtime/background.h"
#include "support/text.h"

namespace bromide::tune::wire {
namespace {

constexpr size_t kElementsOfATask = 1 << 20;
constexpr size_t kSampledElements = 16384;

template <typename Visit>
auto with_elements(Type type, const void* data, Visit visit) {
  const auto as = [&](auto sample) { return visit(static_cast<const decltype(sample)*>(data)); };
  if (type.is_bfloat()) return as(bfloat16_t());
  if (type.is_float())
    return type.bits() == 16 ? as(float16_t()) : type.bits() == 32 ? as(0.0F) : as(0.0);
  switch (type.bytes()) {
    case 1: return type.is_int() ? as(int8_t{}) : as(uint8_t{});
    case 2: return type.is_int() ? as(int16_t{}) : as(uint16_t{});
    case 4: return type.is_int() ? as(int32_t{}) : as(uint32_t{});
    default: return type.is_int() ? as(int64_t{}) : as(uint64_t{});
  }
}

double value_at(const RawBuffer& buffer, size_t index) {
  return with_elements(buffer.type(), buffer.host(),
                       [&](const auto* elements) { return static_cast<double>(elements[index]); });
}

}  // namespace

Expectation::Expectation(RawBuffer expected, double tolerance, int64_t steps)
    : expected_(std::move(expected)), tolerance_(tolerance), steps_(static_cast<uint64_t>(steps)) {
  // Near zero, where terms have cancelled, errors are as large as those of a typical element.
  const size_t count = expected_.number_of_elements();
  std::vector<double> sample;
  for (size_t i = 0; i < count; i += (count / kSampledElements) | 1) {
    const double size = std::fabs(value_at(expected_, i));
    if (size > 0 && std::isfinite(size)) sample.push_back(size);
  }
  std::sort(sample.begin(), sample.end());
  if (!sample.empty()) typical_ = sample[sample.size() / 2];
}

RawBuffer Expectation::poison() const {
  RawBuffer poison = expected_.copy(expected_.storage_order());
  auto* bytes = static_cast<uint8_t*>(poison.mutable_host());
  const Type type = poison.type();
  const size_t size = poison.size_in_bytes(), width = type.bytes();
  if (type.is_float()) std::fill_n(bytes, size, 0xFF);  // NaN
  for (size_t i = width - 1; !type.is_float() && i < size; i += width)
    bytes[i] ^= type.is_bool() ? 1 : 0x80;
  return poison;
}

size_t Expectation::first_wrong(const char* actual, size_t begin, size_t end) const {
  const size_t width = expected_.type().bytes();
  const auto* wanted = static_cast<const char*>(expected_.host());
  if (std::memcmp(actual + begin * width, wanted + begin * width, (end - begin) * width) == 0)
    return SIZE_MAX;
  return with_elements(expected_.type(), actual, [&]<typename T>(const T* got) {
    const auto* right = reinterpret_cast<const T*>(wanted);
    for (size_t i = begin; i < end; ++i) {
      if constexpr (std::is_integral_v<T>) {
        const auto [low, high] = std::minmax(got[i], right[i]);
        if (static_cast<uint64_t>(high) - static_cast<uint64_t>(low) > steps_) return i;
      } else {
        const double a = got[i], b = right[i];
        const bool is_near =
            std::isfinite(b) &&
            std::fabs(a - b) <= tolerance_ * std::max(std::fabs(b), typical_) + FLT_MIN;
        if (!is_near && a != b && !(std::isnan(a) && std::isnan(b))) return i;
      }
    }
    return size_t{SIZE_MAX};
  });
}

std::optional<std::string> Expectation::difference(const RawBuffer& actual) const {
  const size_t count = expected_.number_of_elements();
  if (count == 0) return std::nullopt;
  const auto* bytes = static_cast<const char*>(actual.host());
  std::vector<size_t> firsts((count + kElementsOfATask - 1) / kElementsOfATask);
  rt::run_in_parallel(firsts.size(), [&](size_t task) {
    const size_t begin = task * kElementsOfATask;
    firsts[task] = first_wrong(bytes, begin, std::min(count, begin + kElementsOfATask));
  });
  const size_t first = *std::min_element(firsts.begin(), firsts.end());
  if (first == SIZE_MAX) return std::nullopt;
  const auto coordinate = [&](const Dimension& dim) {
    return dim.min + static_cast<int64_t>(first) / dim.stride % dim.extent;
  };
  return concat("at (", join(actual.shape(), ", ", coordinate), ") it gives ",
                value_at(actual, first), " for ", value_at(expected_, first));
}

}  // namespace bromide::tune::wire
