#include <gtest/gtest.h>

#include <cmath>

#include "io/arrays/npy.h"
#include "io/images/image.h"
#include "io/sample_files.h"
#include "support/text.h"

namespace bromide::io {
namespace {

using namespace bromide::testing;

// For types of one or two bytes.
std::string contents(const RawBuffer& buffer) {
  const RawBuffer plain = dense(buffer);
  std::string text = describe(plain);
  for (size_t i = 0; i < plain.number_of_elements(); ++i) {
    text += concat(' ', plain.type().bytes() == 1 ? static_cast<const uint8_t*>(plain.host())[i]
                                                  : static_cast<const uint16_t*>(plain.host())[i]);
  }
  return text;
}

RawBuffer decode(const std::string& name, std::string_view data) {
  const Source source{name, data};
  if (is_image_path(name)) return decode_image(source);
  return extension_of(name) == ".npy" ? decode_npy(source) : decode_npz(source).at(0).buffer;
}

std::string refusal(FunctionRef<void()> work) {
  try {
    work();
  } catch (const FileError& error) {
    return error.what();
  }
  return "accepted";
}

#define EXPECT_REFUSED(work, part) \
  EXPECT_PRED_FORMAT2(::testing::IsSubstring, part, refusal([&] { work; }))

RawBuffer counting(Type type, const std::vector<int>& extents, const std::vector<int>& order = {}) {
  RawBuffer buffer(type, extents, order);
  auto* data = static_cast<uint8_t*>(buffer.mutable_host());
  for (size_t i = 0; i < bytes_of(buffer).size(); ++i) data[i] = type.is_bool() ? i % 2 : i;
  return buffer;
}

TEST(Files, ReadsWhatOtherProgramsWrite) {
  for (const SampleFile& file : sample_files()) {
    const RawBuffer buffer = decode(file.name, file.bytes);
    if (!file.contents.empty()) {
      EXPECT_EQ(contents(buffer), file.contents) << file.name;
      continue;
    }
    const Buffer<uint8_t> plane = buffer.dimensions() == 3 ? buffer.sliced(2, 1) : buffer;
    EXPECT_GT(plane(3, 3), 240) << file.name;
    EXPECT_LT(plane(20, 3), 15) << file.name;
  }
}

TEST(Files, RefusesEveryCutFileByName) {
  for (const SampleFile& file : sample_files()) {
    for (size_t size = 0; size < file.bytes.size(); ++size) {
      EXPECT_REFUSED(decode(file.name, file.bytes.substr(0, size)), file.name) << size;
    }
  }
}

TEST(Files, RefusesLiesAndUnsupportedContents) {
  const std::string huge = npy_file("|u1", "(1000000000,)", "x");
  std::string flipped = zip_file("a.npy", npy_file("|u1", "(4,)", "data"));
  flipped[flipped.find("data")] = 'D';
  std::string wide_jpeg = jpeg_file();
  wide_jpeg.replace(wide_jpeg.find("\xFF\xC0") + 5, 4, "\xF0\xF0\xF0\xF0");
  const SampleFile cases[] = {
      {"a.npy", huge, "cut short"},
      {"a.npy", npy_file("<f8", "(2000000000, 2000000000, 2000000000)", ""), "memory"},
      {"a.npy", npy_file("|u1", "(-1,)", ""), "damaged"},
      {"a.npy", npy_file("|O", "(1,)", "pickle"), "pickled"},
      {"a.npy", npy_file("<c8", "(0,)", ""), "complex"},
      {"a.npz", zip_file("a.npy", huge, {.deflated = true, .claimed_size = 1000000070}),
       "too short"},
      {"a.npz", flipped, "checksum"},
      {"a.png", png_file(60000, 60000, "x"), "too short"},
      {"a.png", png_file(2, 2, bytes({0, 1, 2})), "damaged"},
      {"a.jpg", wide_jpeg, "too short"},
      {"a.ppm", "P6 30000 30000 255\n", "cut short"},
      {"a.png", "GIF89a", "not a PNG"},
  };
  for (const SampleFile& file : cases) EXPECT_REFUSED(decode(file.name, file.bytes), file.contents);
  const std::string bomb =
      zip_file("a.npy", npy_file("|u1", "(3000000,)", std::string(3000000, 0)), {true});
  EXPECT_REFUSED(decode_npz({"bomb.npz", bomb, 1 << 20}), "1 MiB");
}

TEST(Files, TurnsAJpegUpright) {
  // Where the stored top left corner appears.
  const char* expected[] = {"32x16 left top",     "32x16 right top",  "32x16 right bottom",
                            "32x16 left bottom",  "16x32 left top",   "16x32 right top",
                            "16x32 right bottom", "16x32 left bottom"};
  for (int orientation = 1; orientation <= 8; ++orientation) {
    const Buffer<uint8_t> image =
        decode("a.jpg", jpeg_file({1, false, orientation, orientation % 2 == 0}));
    const int right = image.width() - 2, bottom = image.height() - 2;
    EXPECT_EQ(concat(image.width(), 'x', image.height(),
                     image(1, 1) + image(1, bottom) > 128 ? " left" : " right",
                     image(1, 1) + image(right, 1) > 128 ? " top" : " bottom"),
              expected[orientation - 1]);
  }
}

TEST(Files, ArraysOfEveryTypeSurviveWriting) {
  const TemporaryFolder folder;
  std::vector<NamedArray> arrays = {{"scalar", counting(Int(8), {})},
                                    {"é mpty", counting(Int(8), {0, 2})}};
  for (const Type type :
       {Bool(), UInt(8), UInt(64), Int(16), Int(32), Float(16), BFloat(16), Float(32), Float(64)}) {
    arrays.push_back({type.name(), counting(type, {4, 3, 2}, {2, 0, 1}).cropped(0, 1, 2)});
  }
  save_arrays(arrays, folder.file("all.npz"));
  const std::vector<NamedArray> loaded = load_arrays(folder.file("all.npz"));
  ASSERT_EQ(loaded.size(), arrays.size());
  for (size_t i = 0; i < arrays.size(); ++i) {
    save_array(arrays[i].buffer, folder.file("one.npy"));
    const RawBuffer expected = dense(arrays[i].buffer);
    EXPECT_EQ(loaded[i].name, arrays[i].name);
    for (const RawBuffer& buffer : {loaded[i].buffer, load_array(folder.file("one.npy"))}) {
      EXPECT_EQ(describe(buffer), describe(expected));
      EXPECT_EQ(bytes_of(buffer), bytes_of(expected));
    }
  }
  EXPECT_EQ(npy_header(counting(Float(32), {3})).substr(10, 57),
            "{'descr': '<f4', 'fortran_order': False, 'shape': (3,), }");
  EXPECT_EQ(list_folder(folder.path()).size(), 2U);
}

TEST(Files, ImagesSurviveWriting) {
  const TemporaryFolder folder;
  const std::pair<const char*, std::vector<int>> cases[] = {{"a.png", {5, 3}},
                                                            {"a.png", {5, 3, 2}},
                                                            {"a.Png", {5, 3, 4}},
                                                            {"a.pgm", {5, 3}},
                                                            {"a b'\n.ppm", {5, 3, 3}}};
  for (const auto& [name, extents] : cases) {
    for (const Type type : {UInt(8), UInt(16)}) {
      const RawBuffer image = counting(type, extents).translated(0, 7);
      save_image(image, folder.file(name));
      EXPECT_EQ(contents(load_image(folder.file(name))), contents(image)) << name;
    }
  }
  save_image(decode("a.jpg", jpeg_file()), folder.file("a.jpg"));
  const Buffer<float> photo = load_image(folder.file("a.jpg"), Float(32));
  EXPECT_NEAR(photo(3, 3, 0), 1, 0.05);
}

TEST(Files, AFailedWriteKeepsTheOldFile) {
  const TemporaryFolder folder;
  const std::string path = folder.file("a.jpg");
  write_file_atomically(path, "old");
  EXPECT_REFUSED(save_image(counting(UInt(8), {2, 2, 4}), path), "Write a .png");
  EXPECT_REFUSED(save_image(counting(Int(32), {2, 2}), path), "Cast");
  EXPECT_REFUSED(save_image(counting(UInt(8), {2}), path), "not an image");
  EXPECT_REFUSED(save_image(counting(UInt(8), {70000, 1}), path), "a.jpg");
  EXPECT_EQ(read_file(path), "old");
}

TEST(Images, SamplesAreScaledBetweenTypes) {
  float levels[] = {-1, 0.5, 2, NAN};
  EXPECT_EQ(contents(convert_image(Buffer<float>(levels), UInt(8))), "u8[4] 0 128 255 0");
  const RawBuffer all = counting(UInt(8), {256});
  for (const Type through : {UInt(16), Float(16), Float(32), Float(64)}) {
    EXPECT_EQ(contents(convert_image(convert_image(all, through), UInt(8))), contents(all));
  }
  EXPECT_EQ(contents(convert_image(all.cropped(0, 1, 1), UInt(16))), "u16[1] 257");
  EXPECT_EQ(contents(convert_image(all.cropped(0, 200, 1), Int(16))), "i16[1] 200");
  EXPECT_THROW(convert_image(all, Int(8)), RuntimeError);
}

TEST(Images, ChannelsChangeOnlyWhereNothingIsLost) {
  const auto fit = [](std::vector<uint8_t> pixel, int rank, std::optional<int> channels) {
    const RawBuffer image = Buffer<uint8_t>(pixel.data(), 1, 1, static_cast<int>(pixel.size()));
    return contents(fit_image(pixel.size() == 1 ? image.sliced(2, 0) : image, "a.png",
                              {"in", UInt(8), rank, channels}));
  };
  EXPECT_EQ(fit({7}, 3, 3), "u8[1, 1, 3] 7 7 7");
  EXPECT_EQ(fit({7}, 3, {}), "u8[1, 1, 1] 7");
  EXPECT_EQ(fit({7, 255}, 2, {}), "u8[1, 1] 7");
  EXPECT_EQ(fit({1, 2, 3}, 3, 4), "u8[1, 1, 4] 1 2 3 255");
  EXPECT_EQ(fit({1, 2, 3, 255}, 3, 3), "u8[1, 1, 3] 1 2 3");
  EXPECT_REFUSED(fit({1, 2, 3, 9}, 3, 3), "u8[w, h, 4]");
  EXPECT_REFUSED(fit({1, 2, 3}, 2, {}), "is grey");
}

}  // namespace
}  // namespace bromide::io
