#include "frontend/onnx/packing.h"

#include <algorithm>
#include <atomic>
#include <bit>
#include <cmath>
#include <cstring>
#include <future>

#include "frontend/rules/messages.h"
#include "support/process.h"

namespace bromide::network {
namespace {

constexpr float kLargestHalf = 65504;
constexpr size_t kBytesForEachThread = size_t{4} << 20;

// Rounds as float16_t does, without its calls to the maths library.
uint16_t half_bits(float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  const uint32_t sign = bits >> 16 & 0x8000, magnitude = bits & 0x7FFFFFFF;
  uint32_t rest = 0;
  if (magnitude >= 0x47800000) {
    rest = magnitude > 0x7F800000 ? 0x7E00 : 0x7C00;
  } else if (magnitude < 0x38800000) {
    // Adding a half leaves the bits of a subnormal result at the low end.
    rest = std::bit_cast<uint32_t>(std::fabs(value) + 0.5F) - 0x3F000000;
  } else {
    rest = (magnitude - 0x38000000 + 0xFFF + (magnitude >> 13 & 1)) >> 13;
  }
  return static_cast<uint16_t>(sign | rest);
}

struct Axis {
  int64_t extent = 1, from = 0, to = 0;  // and its strides in the source and in the result
};

// Calls `move(from, to)` for each element, in tiles that keep both sides within the cache.
template <typename Move>
void for_each_element(const Packing& packing, Move move) {
  const std::vector<int64_t>& dims = packing.source.dims;
  std::vector<Axis> axes(dims.size());
  int64_t stride = 1;
  for (size_t a = dims.size(); a-- > 0; stride *= dims[a]) axes[a] = {dims[a], stride};
  stride = 1;
  for (const int a : packing.order) axes[a].to = std::exchange(stride, stride * dims[a]);
  const Axis inner = packing.order.empty() ? Axis{} : std::exchange(axes[packing.order[0]], {});
  std::erase_if(axes, [](const Axis& axis) { return axis.extent == 1; });
  constexpr int64_t kTile = 16;
  for (int64_t start = 0; start < inner.extent; start += kTile) {
    const int64_t end = std::min(start + kTile, inner.extent);
    std::vector<int64_t> at(axes.size());
    int64_t from = 0, to = 0;
    for (int64_t left = packing.source.count() / inner.extent; left > 0; --left) {
      for (int64_t i = start; i < end; ++i) move(from + i * inner.from, to + i);
      for (size_t a = axes.size(); a-- > 0;) {
        from += axes[a].from;
        to += axes[a].to;
        if (++at[a] < axes[a].extent) break;
        from -= axes[a].from * axes[a].extent;
        to -= axes[a].to * std::exchange(at[a], 0);
      }
    }
  }
}

// The source's elements, scaled, as f32.
std::shared_ptr<const std::string> scaled_floats(const Packing& packing) {
  const Data& source = packing.source;
  const bool is_f32 = source.type == Float(32);
  if (is_f32 && packing.scales.empty()) return source.bytes;
  std::string bytes(source.count() * sizeof(float), '\0');
  const int64_t runs = std::max<int64_t>(std::ssize(packing.scales), 1);
  for (int64_t run = 0, i = 0, length = source.count() / runs; run < runs; ++run) {
    const double scale = packing.scales.empty() ? 1 : packing.scales[run];
    for (; i < (run + 1) * length; ++i) {
      float value = 0;
      if (is_f32) std::memcpy(&value, source.bytes->data() + i * sizeof value, sizeof value);
      value = static_cast<float>((is_f32 ? value : source.real(i)) * scale);
      std::memcpy(bytes.data() + i * sizeof value, &value, sizeof value);
    }
  }
  return std::make_shared<const std::string>(std::move(bytes));
}

template <typename Element>
void permute(const Packing& packing, const char* source, char* result) {
  for_each_element(packing, [=](int64_t from, int64_t to) {
    std::memcpy(result + to * sizeof(Element), source + from * sizeof(Element), sizeof(Element));
  });
}

void permute_to_halves(const Packing& packing, const char* source, char* result) {
  float largest = 0;
  for_each_element(packing, [=, &largest](int64_t from, int64_t to) {
    float value = 0;
    std::memcpy(&value, source + from * sizeof value, sizeof value);
    if (std::fabs(value) > kLargestHalf && std::isfinite(value)) largest = value;
    const uint16_t bits = half_bits(value);
    std::memcpy(result + to * sizeof bits, &bits, sizeof bits);
  });
  if (largest != 0) {
    rules::fail("the weights ", rules::quote(packing.name), " hold ", largest,
                ", which is too large for f16. Use the default precision.");
  }
}

ir::Constant pack_one(const Packing& packing) {
  const Data& source = packing.source;
  ir::Constant constant{packing.name, packing.type, std::vector<int>(packing.order.size())};
  for (const int axis : packing.order)
    constant.extents.push_back(static_cast<int>(source.dims[axis]));
  const bool converts = packing.type != source.type || !packing.scales.empty();
  constant.bytes = converts ? scaled_floats(packing) : source.bytes;
  const bool narrows = converts && packing.type == Float(16);
  if (!narrows && std::is_sorted(packing.order.rbegin(), packing.order.rend())) return constant;
  std::string bytes(source.count() * packing.type.bytes(), '\0');
  const auto move = narrows                     ? permute_to_halves
                    : packing.type.bytes() == 1 ? permute<uint8_t>
                    : packing.type.bytes() == 2 ? permute<uint16_t>
                    : packing.type.bytes() == 4 ? permute<uint32_t>
                                                : permute<uint64_t>;
  move(packing, constant.bytes->data(), bytes.data());
  constant.bytes = std::make_shared<const std::string>(std::move(bytes));
  return constant;
}

}  // namespace

std::vector<ir::Constant> pack(const std::vector<const Packing*>& packings) {
  std::vector<ir::Constant> constants(packings.size());
  // Networks end in their largest weights, which should start first.
  std::atomic<int64_t> left = std::ssize(packings);
  const auto work = [&] {
    for (int64_t i = --left; i >= 0; i = --left) constants[i] = pack_one(*packings[i]);
  };
  size_t bytes = 0;
  for (const Packing* packing : packings) bytes += packing->source.bytes->size();
  std::vector<std::future<void>> helpers;
  while (helpers.size() + 1 < std::min<size_t>(bytes / kBytesForEachThread, usable_cores()))
    helpers.push_back(std::async(work));
  work();
  for (std::future<void>& helper : helpers) helper.get();
  return constants;
}

}  // namespace bromide::network
