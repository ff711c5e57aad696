#include <bromide/buffer.h>
#include <gtest/gtest.h>

namespace bromide {
namespace {

struct Symbol {};
int call_buffer(const RawBuffer& buffer, Symbol, int offset) {
  return buffer.dimensions() + offset;
}

Buffer<int> ramp(int width, int height) {
  Buffer<int> buffer(width, height);
  return buffer.fill([](int x, int y) { return x + 100 * y; });
}

TEST(Buffer, ConstructorsGiveTheShapesAskedFor) {
  const Buffer<float, 3> planar(4, 3, size_t{2}, "planar");
  EXPECT_EQ(planar.name(), "planar");
  EXPECT_EQ(planar.dim(2).stride(), 12);
  EXPECT_TRUE(planar.all_equal(0));
  EXPECT_EQ(Buffer<>(UInt(16), 5, 6).size_in_bytes(), 60U);
  EXPECT_EQ(Buffer<int>({5, 6}).height(), 6);
  EXPECT_EQ(Buffer<int>(Int(32), {5, 6}, {1, 0}).stride(0), 6);
  EXPECT_EQ(Buffer<int>(0).number_of_elements(), 0U);

  auto interleaved = Buffer<uint8_t>::make_interleaved(5, 4, 3);
  interleaved.set_min(7, -2);
  const auto alike = Buffer<float>::make_with_shape_of(interleaved);
  EXPECT_EQ(alike.stride(0), 3);
  EXPECT_EQ(alike.right(), 11);
  EXPECT_EQ(alike.top(), -2);

  auto scalar = Buffer<double>::make_scalar();
  scalar() = 2.5;
  EXPECT_EQ(scalar.copy()(), 2.5);
}

TEST(Buffer, LentMemoryIsUsedInPlace) {
  int table[2][3] = {{1, 2, 3}, {4, 5, 6}};
  Buffer<int> whole(table);
  EXPECT_EQ(whole.width(), 3);
  whole(2, 1) = 9;
  EXPECT_EQ(table[1][2], 9);
  EXPECT_EQ(Buffer<const int>(table[0], 2, 3)(1, 1), 4);
  Dimension backwards[] = {{0, 3, -1}};
  const Buffer<int> reversed(&table[0][2], 1, backwards);
  EXPECT_EQ(reversed(2), 1);
  EXPECT_EQ(reversed.begin(), table[0]);
}

TEST(Buffer, ViewsShareElements) {
  Buffer<int> whole = ramp(6, 5);
  Buffer<int> crop = whole.cropped({{1, 2}, {3, 2}});
  EXPECT_EQ(crop(2, 4), 402);
  crop.fill(-1);
  int changed = 0;
  whole.for_each_value([&](int value) { changed += value == -1; });
  EXPECT_EQ(changed, 4);
  EXPECT_EQ(whole.transposed(0, 1)(1, 5), 105);
  EXPECT_EQ(whole.sliced(0, 4)(2), 204);
  EXPECT_EQ(whole.translated({10, 20})(15, 20), 5);
  EXPECT_EQ(whole.embedded(1, 7)(5, 7, 2), 205);
  EXPECT_EQ(crop.storage_id(), whole.storage_id());
  EXPECT_FALSE(crop.same_as(whole));
  EXPECT_TRUE(Buffer<const void>(whole).same_as(whole));
}

TEST(Buffer, CopiesTakeTheCommonRegionEvenWhenTheyOverlap) {
  Buffer<int> buffer = ramp(6, 2);
  buffer.copy_from(buffer.translated(0, 1));
  buffer.for_each_element(
      [&](int x, int y) { EXPECT_EQ(buffer(x, y), std::max(x - 1, 0) + 100 * y); });
  const Buffer<int> columns = buffer.copy({1, 0});
  EXPECT_EQ(columns.stride(0), 2);
  columns.for_each_value([](int a, int& b) { EXPECT_EQ(a, b); }, buffer);
}

TEST(Buffer, OtherCoordinatesGoToTheLanguage) {
  Buffer<int> buffer(2, 2);
  EXPECT_EQ(buffer(Symbol{}, 5), 7);
}

TEST(Buffer, MistakesAreRefused) {
  Buffer<int> buffer(4, 4);
  EXPECT_THROW(buffer.as<void>().as<float>(), RuntimeError);
  EXPECT_THROW((buffer.as<int, 3>()), RuntimeError);
  EXPECT_THROW(buffer.cropped(0, 2, 3), RuntimeError);
  EXPECT_THROW(buffer.dim(2), RuntimeError);
  EXPECT_THROW(buffer(1, 1, 1), RuntimeError);
  EXPECT_THROW(buffer.translated(0, INT32_MAX), RuntimeError);
  EXPECT_THROW(buffer.transposed({0, 0}), RuntimeError);
  EXPECT_THROW(Buffer<int>(-1), RuntimeError);
  EXPECT_THROW(Buffer<int>(1 << 30, 1 << 30, 1 << 30), RuntimeError);
  EXPECT_THROW(buffer.for_each_value([](int, int) {}, Buffer<int>(4, 5)), RuntimeError);
}

}  // namespace
}  // namespace bromide
