// What an app does from C++ and C, on the stand-in for a phone's driver.
#include <bromide/bromide.h>
#include <bromide/c_api.h>
#include <gtest/gtest.h>

#include <utility>

#include "support/files.h"

namespace bromide {
namespace {

#define EXPECT_HAS(text, part) EXPECT_PRED_FORMAT2(::testing::IsSubstring, part, text)

template <typename Action>
std::string error_of(Action action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return "no error";
}

class Phone : public ::testing::Test {
 protected:
  void SetUp() override {
    ::setenv("BROMIDE_OPENCL_LIBRARY", PHONE_DRIVER, 1);
    ::setenv("BROMIDE_CACHE", "off", 1);
    ::setenv("PHONE_LOG", folder_.file("log").c_str(), 1);
    const BackendStatus& status = backend_status(Backend::OpenCL);
    if (!status.available()) GTEST_SKIP() << status.unavailable;
    out(x, y) = image(x, y) * 2 + y;
    image.set_estimates({{0, 64}, {0, 8}});
    out.set_estimates({{0, 64}, {0, 8}});
  }

  /// What the driver has seen since the last look.
  std::string log() const {
    const std::string text = try_read_file(folder_.file("log")).value_or("");
    remove_tree(folder_.file("log"));
    return text;
  }

  const Target target{"opencl"};
  ImageParam image{Int(32), 2, "image"};
  Func out{"out"};
  Var x{"x"}, y{"y"};

 private:
  TemporaryFolder folder_;
};

TEST_F(Phone, MappedBuffersAreUsedInPlaceAndOnlyWhileTheHostLetsGo) {
  const RawBuffer frame = make_mapped(Int(32), {64, 8}), result = make_mapped(Int(32), {64, 8});
  EXPECT_EQ(Buffer<int>(map_to_host(frame))(63, 7), 0);
  image.set(frame);
  for (const int value : {5, 7}) {
    Buffer<int>(map_to_host(frame)).fill(value);
    out.realize(Buffer<int>(result), target);
    EXPECT_EQ(Buffer<int>(map_to_host(result.cropped(1, 2, 4)))(63, 5), 2 * value + 5);
  }
  const std::string seen = log();
  // The GPU's name chose its profile, and so textures.
  EXPECT_HAS(seen, "images=1");
  EXPECT_EQ(seen.find("copy"), seen.npos);

  for (const RawBuffer& buffer : {frame, result}) {
    const RawBuffer held = map_to_host(buffer);
    EXPECT_HAS(error_of([&] { out.realize(Buffer<int>(result), target); }), "still mapped");
  }
  out.realize(Buffer<int>(result), target);
  EXPECT_EQ(Buffer<int>(result.copy())(0, 1), 15);
  EXPECT_HAS(error_of([] { map_to_host(Buffer<int>(4)); }), "only a buffer of make_mapped");
}

TEST_F(Phone, LentMemoryIsNotHandedToTheDriver) {
  std::vector<int> pixels(256 * 128, 3), doubled(pixels.size());
  image.set(Buffer<int>(pixels.data(), 256, 128));
  out.realize(Buffer<int>(doubled.data(), 256, 128), target);
  EXPECT_EQ(doubled.back(), 6 + 127);
  EXPECT_EQ(log().find("fault"), std::string::npos);
}

TEST_F(Phone, TheDirectiveOnAnInputMakesNoCopyOfIt) {
  image.store_in(MemoryType::GPUTexture);
  out.output_buffer().store_in(MemoryType::GPUTexture);
  out.gpu_tile(x, y, Var("xi"), Var("yi"), 8, 4);
  image.set(Buffer<int>(64, 8).fill(4));
  set_launch_limit(256);
  EXPECT_EQ(Buffer<int>(out.realize({64, 8}, target))(63, 7), 15);
  set_launch_limit(0);
  const std::string seen = log();
  EXPECT_EQ(seen.substr(seen.find("launch")),
            "launch threads=256 group=32 images=1 local=0\n"
            "launch threads=256 group=32 images=0 local=0\n");
  EXPECT_HAS(error_of([] { set_launch_limit(-1); }), "number of threads");
}

TEST_F(Phone, CHasMappedBuffersToo) {
  const int32_t extents[] = {4, 3};
  bromide_buffer *mapped = nullptr, *on_host = nullptr;
  ASSERT_EQ(bromide_buffer_create_mapped({BROMIDE_UINT, 8}, 2, extents, &mapped), BROMIDE_OK);
  for (const int expected : {0, 9}) {
    ASSERT_EQ(bromide_buffer_map_to_host(mapped, &on_host), BROMIDE_OK);
    bromide_view view{};
    ASSERT_EQ(bromide_buffer_view(on_host, 1, &view), BROMIDE_OK);
    EXPECT_EQ(std::exchange(static_cast<uint8_t*>(view.data)[11], 9), expected);
    bromide_buffer_free(on_host);
  }
  bromide_buffer_free(mapped);
  EXPECT_NE(bromide_buffer_map_to_host(nullptr, &on_host), BROMIDE_OK);
  EXPECT_NE(bromide_set_launch_limit(-1), BROMIDE_OK);
}

}  // namespace
}  // namespace bromide
