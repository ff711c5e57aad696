// Kinds of pipelines that GPU compilers are known to get wrong. The expected values are worked out
// here, so these also check the reference evaluator.
#include <bromide/buffer.h>

#include <algorithm>
#include <climits>
#include <cmath>
#include <cstring>
#include <memory>

#include "compile/jit.h"
#include "frontend/text/parse.h"
#include "reference/compare.h"
#include "standin/targets.h"
#include "support/function_ref.h"
#include "support/hash.h"
#include "support/text.h"

namespace bromide {
namespace {

using Size = std::vector<int>;

const auto noise = [](int x, int y) { return static_cast<uint32_t>(hash_combine(x, y)); };
const auto unit_noise = [](int x, int y) { return static_cast<float>(noise(x, y) % 4096) / 4096; };

// Of one or two dimensions.
template <typename T>
Buffer<T> make(const Size& size, FunctionRef<T(int x, int y)> value) {
  Buffer<T> buffer(size);
  T* next = buffer.data();
  for (int y = 0; y < (size.size() > 1 ? size[1] : 1); ++y) {
    for (int x = 0; x < size[0]; ++x) *next++ = value(x, y);
  }
  return buffer;
}

class Cases : public OnEachTarget {
 protected:
  void SetUp() override {
    if (!is_reference()) OnEachTarget::SetUp();
  }
  bool is_reference() const { return GetParam() == "reference"; }

  void use(const std::string& source) {
    text::Document document = text::parse(source);
    jit_ = std::make_unique<compile::Jit>(document.pipeline, document.schedule,
                                          Target(is_reference() ? "reference" : target()));
  }

  std::vector<RawBuffer> run(const std::vector<RawBuffer>& inputs) const {
    std::vector<CallArgument> arguments(inputs.begin(), inputs.end());
    arguments.resize(jit_->parameters().size());
    std::vector<RawBuffer> outputs = jit_->allocate_outputs(arguments);
    std::copy(outputs.begin(), outputs.end(), arguments.end() - std::ssize(outputs));
    jit_->call(arguments);
    return outputs;
  }

  void expect(const std::vector<RawBuffer>& inputs, const std::vector<RawBuffer>& expected) const {
    const std::vector<RawBuffer> outputs = run(inputs);
    ASSERT_EQ(outputs.size(), expected.size());
    for (size_t i = 0; i < outputs.size(); ++i) {
      const auto mismatch = reference::compare(concat("output ", i), expected[i], outputs[i]);
      EXPECT_FALSE(mismatch) << mismatch->message();
    }
  }

 private:
  std::unique_ptr<compile::Jit> jit_;
};

INSTANTIATE_TEST_SUITE_P(, Cases,
                         ::testing::Values("reference", "cpu", "opencl", "standin", "cuda"),
                         [](const auto& test) { return test.param; });

TEST_P(Cases, SizesThatNoTileDivides) {
  use(R"(input a: u8[w, h]
         output out[w, h]
         estimate w = 4032, h = 3024
         edge = repeat_edge(a)
         across(x, y) = u16(edge(x - 1, y)) + u16(edge(x, y)) + u16(edge(x + 1, y))
         out(x, y) = u8((across(x, y - 1) + across(x, y) + across(x, y + 1)) / 9))");
  for (const Size& size : {Size{1, 1}, {257, 3}, {3, 257}, {128, 32}, {129, 33}, {0, 5}, {5, 0}}) {
    const auto a = make<uint8_t>(size, noise);
    expect({a}, {make<uint8_t>(size, [&](int x, int y) {
             int sum = 0;
             for (int i = 0; i < 9; ++i) {
               sum += a(std::clamp(x + i % 3 - 1, 0, size[0] - 1),
                        std::clamp(y + i / 3 - 1, 0, size[1] - 1));
             }
             return sum / 9;
           })});
  }
}

TEST_P(Cases, FloatRounding) {
  use(R"(input a: f32[n]
         output wrapped[n]
         output rounded[n]
         output floored[n]
         wrapped(x) = a(x) % 1.0
         rounded(x) = round(a(x)) + round(2.5)
         floored(x) = floor(a(x)) + a(x) % -2.0)");
  const auto a = make<float>({41}, [](int x, int) { return 0.25 * (x - 20); });
  expect({a}, {make<float>({41}, [&](int x, int) { return a(x) - std::floor(a(x)); }),
               make<float>({41}, [&](int x, int) { return std::nearbyint(a(x)) + 2; }),
               make<float>({41}, [&](int x, int) {
                 return std::floor(a(x)) + a(x) - 2 * std::ceil(a(x) / 2);
               })});
}

TEST_P(Cases, OneOutputFeedsAnotherOfLowerRank) {
  use(R"(input a: f32[w, h]
         output doubled[w, h]
         output bins[256]
         estimate w = 640, h = 480
         domain r(0, w, 0, h)
         doubled(x, y) = a(x, y) * 2
         bins(v) = 0
         bins(clamp(i32(doubled(r.x, r.y) * 128), 0, 255)) += 1)");
  for (const Size& size : {Size{131, 67}, {1, 1}, {0, 3}}) {
    const auto a =
        make<float>(size, [](int x, int y) { return unit_noise(x, y) * 1.25F - 0.125F; });
    Buffer<int> bins(256);
    const auto doubled = make<float>(size, [&](int x, int y) {
      ++bins(std::clamp(static_cast<int>(a(x, y) * 256), 0, 255));
      return a(x, y) * 2;
    });
    expect({a}, {doubled, bins});
  }
}

TEST_P(Cases, IntegerDivision) {
  const int values[] = {INT_MIN, -128, -7, -2, -1, 0, 1, 2, 3, 7, INT_MAX};
  const auto a = make<int>({121}, [&](int x, int) { return values[x % 11]; });
  const auto b = make<int>({121}, [&](int x, int) { return values[x / 11]; });
  const auto modulo = [](int64_t p, int64_t q) { return q == 0 ? 0 : (p % q + std::abs(q)) % q; };
  const auto quotient = [&](int64_t p, int64_t q) { return q == 0 ? 0 : (p - modulo(p, q)) / q; };
  use(R"(input a: i32[n]
         input b: i32[n]
         output f[n]
         f(x) = {a(x) / b(x), a(x) % b(x), i8(a(x)) / i8(b(x)), a(x) / -4, a(x) % 8})");
  expect({a, b}, {make<int>({121}, [&](int x, int) { return quotient(a(x), b(x)); }),
                  make<int>({121}, [&](int x, int) { return modulo(a(x), b(x)); }),
                  make<int8_t>({121},
                               [&](int x, int) {
                                 return quotient(static_cast<int8_t>(a(x)),
                                                 static_cast<int8_t>(b(x)));
                               }),
                  make<int>({121}, [&](int x, int) { return quotient(a(x), -4); }),
                  make<int>({121}, [&](int x, int) { return modulo(a(x), 8); })});
}

TEST_P(Cases, LookupByWideIndices) {
  use(R"(input table: f32[d, rows]
         input index: i64[n]
         output out[d, n]
         estimate d = 64, rows = 1000, n = 512
         out(x, y) = table(x, i32(clamp(index(y), i64(0), i64(rows - 1)))))");
  const int64_t values[] = {0, 3, -1, 99, (int64_t{1} << 32) + 1, INT64_MIN, INT64_MAX};
  const auto index = make<int64_t>({7}, [&](int x, int) { return values[x]; });
  for (const Size& size : {Size{33, 5}, {1, 1}}) {
    const auto table = make<float>(size, unit_noise);
    expect({table, index}, {make<float>({size[0], 7}, [&](int x, int y) {
             return table(x, static_cast<int>(std::clamp<int64_t>(values[y], 0, size[1] - 1)));
           })});
  }
}

TEST_P(Cases, MatrixProductsOfOddSizes) {
  use(R"(input a: f32[k, m]
         input b: f32[n, k]
         output out[n, m]
         estimate k = 100, m = 100, n = 100
         domain r(0, k)
         out(x, y) = sum(a(r, y) * b(x, r)))");
  for (const Size& nmk : {Size{100, 100, 100}, {1, 65, 7}, {33, 1, 129}, {4, 4, 0}}) {
    const auto a = make<float>({nmk[2], nmk[1]}, unit_noise);
    const auto b =
        make<float>({nmk[0], nmk[2]}, [](int x, int y) { return unit_noise(y, x + 1) - 0.5F; });
    expect({a, b}, {make<float>({nmk[0], nmk[1]}, [&](int x, int y) {
             double sum = 0;
             for (int r = 0; r < nmk[2]; ++r) sum += double{a(r, y)} * b(x, r);
             return sum;
           })});
  }
}

TEST_P(Cases, OneElement) {
  use("input a: f32[1]\ninput b: f32[]\noutput out[1]\noutput total[]\nout(x) = a(x) + "
      "b()\ntotal() = a(0) * b()");
  const auto scalar = [](float value) { return make<float>({1}, [=](int, int) { return value; }); };
  expect({scalar(1.5), scalar(4).sliced(0, 0)}, {scalar(5.5), scalar(6).sliced(0, 0)});
}

TEST_P(Cases, IdleLanesContributeTheIdentity) {
  use(R"(input a: f32[w, h]
         output most[h]
         output least[h]
         estimate w = 1000, h = 5
         domain r(0, w)
         most(y) = maximum(a(r, y))
         least(y) = minimum(-a(r, y)))");
  for (const Size& size : {Size{1000, 5}, {33, 7}, {1, 1}, {0, 2}}) {
    const auto a = make<float>(size, [](int x, int y) { return -1 - 50 * unit_noise(x, y); });
    const auto most = make<float>({size[1]}, [&](int y, int) {
      float best = -INFINITY;
      for (int x = 0; x < size[0]; ++x) best = std::max(best, a(x, y));
      return best;
    });
    expect({a}, {most, make<float>({size[1]}, [&](int y, int) { return -most(y); })});
  }
}

TEST_P(Cases, SaturatingCasts) {
  use("input a: f32[n]\noutput f[n]\nf(x) = {u8(a(x)), i16(a(x)), i32(a(x)), u32(a(x)), "
      "clamp(a(x), 0.0, 1.0)}");
  const float values[] = {NAN,  INFINITY, -INFINITY, 300,   -5,      255.9F,
                          0.5F, -0.9F,    3e9F,      -3e9F, 0x1p31F, 0x1p32F};
  const auto a = make<float>({12}, [&](int x, int) { return values[x]; });
  const auto within = [&](double low, double high) {
    return [=, &a](int x, int) {
      return std::isnan(a(x)) ? 0 : std::trunc(std::clamp<double>(a(x), low, high));
    };
  };
  expect({a},
         {make<uint8_t>({12}, within(0, 255)), make<int16_t>({12}, within(-32768, 32767)),
          make<int>({12}, within(INT_MIN, INT_MAX)), make<uint32_t>({12}, within(0, UINT_MAX)),
          make<float>({12}, [&](int x, int) { return std::fmax(std::fmin(a(x), 1.0F), 0.0F); })});
}

TEST_P(Cases, MoreRowsThanAGridAllows) {
  use(R"(input a: u8[w, h]
         output out[w, h]
         estimate w = 3, h = 70000
         domain r(1, w - 1)
         out(x, y) = a(x, y)
         out(r, y) = out(r - 1, y) * a(r, y))");
  for (const Size& size : {Size{3, 70000}, {1, 2}, {5000, 1}}) {
    const auto a = make<uint8_t>(size, [](int x, int y) { return noise(x, y) | 1; });
    uint8_t product = 0;
    expect({a}, {make<uint8_t>(size, [&](int x, int y) {
             return product = (x == 0 ? 1 : product) * a(x, y);
           })});
  }
}

TEST_P(Cases, WideIntegers) {
  use(R"(input a: i32[n]
         output f[n]
         f(x) = {i64(a(x)) * 1000000000 + i64(x) * 1000000000, (u64(a(x)) << 31) / 3})");
  const auto a = make<int>({70}, noise);
  expect({a}, {make<int64_t>({70}, [&](int x, int) { return (int64_t{a(x)} + x) * 1000000000; }),
               make<uint64_t>(
                   {70}, [&](int x, int) { return (static_cast<uint64_t>(a(x)) << 31) / 3; })});
}

TEST_P(Cases, AFiveGigabyteBuffer) {
  constexpr int kWidth = 65536, kHeight = 81921;
  constexpr int64_t kBytes = int64_t{kWidth} * kHeight;
  if (GetParam() != "cuda" && GetParam() != "opencl") GTEST_SKIP() << "this is for real GPUs";
  const DeviceInfo& device = device_info(backend());
  if (device.kind != DeviceInfo::Kind::Gpu || device.max_allocation_bytes < kBytes ||
      device.memory_bytes < 3 * kBytes) {
    GTEST_SKIP() << device.name << " is not a GPU with room for it";
  }
  // Row y is the pattern from y onwards, so no two rows are alike.
  const auto pattern = make<uint8_t>({kWidth + kHeight}, noise);
  const auto mapped =
      make<uint8_t>({kWidth + kHeight}, [&](int x, int) { return pattern(x) * 3 + 1; });
  Buffer<uint8_t> a(kWidth, kHeight);
  for (int64_t y = 0; y < kHeight; ++y)
    std::memcpy(a.data() + y * kWidth, pattern.data() + y, kWidth);
  use("input a: u8[w, h]\noutput out[w, h]\nout(x, y) = a(x, h - 1 - y) * 3 + 1");
  const RawBuffer out = run({a})[0];
  for (int64_t y = 0; y < kHeight; ++y) {
    const auto* row = static_cast<const uint8_t*>(out.host()) + y * kWidth;
    ASSERT_EQ(std::memcmp(row, mapped.data() + (kHeight - 1 - y), kWidth), 0) << "row " << y;
  }
}

}  // namespace
}  // namespace bromide
