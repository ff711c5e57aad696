// Models given to the `bromide` command.
#include <bromide/array_io.h>
#include <bromide/image_io.h>
#include <gtest/gtest.h>

#include "io/arrays/source.h"
#include "onnx/models.h"
#include "support/files.h"
#include "support/process.h"

namespace bromide::testing {
namespace {

#define EXPECT_HAS(text, part) EXPECT_PRED_FORMAT2(::testing::IsSubstring, part, text)

class ModelCommand : public ::testing::Test {
 protected:
  void SetUp() override {
    ModelMaker m;
    const std::string image = m.input("image", {"batch", "3", "height", "width"});
    m.finish(m.node("Resize", {image, "", m.reals({1, 1, 2, 2})}));
    write_file_atomically(folder.file("double.onnx"), serialize(m.model));
    Buffer<uint8_t> photo(5, 4, 3);
    photo.fill(51);
    save_image(photo, folder.file("photo.png"));
  }

  // Returns all that it printed.
  std::string run(const std::string& line, int exit_code = 0) const {
    std::vector<std::string> words = split_command(line);
    words.insert(words.begin(), {"env", "-C", folder.path(), BROMIDE_COMMAND});
    const ProcessResult result = run_process(
        words,
        {.environment = {"BROMIDE_TARGET=cpu", "BROMIDE_CACHE_DIR=" + folder.file("cache")}});
    EXPECT_EQ(result.exit_code, exit_code) << line << '\n' << result.errors;
    return result.output + result.errors;
  }

  TemporaryFolder folder;
};

TEST_F(ModelCommand, AnImageIsABatchOfOne) {
  run("run double.onnx -i photo.png -o large.png --check");
  run("compile double.onnx --estimate width=64 --estimate height=64 -o double.bundle");
  make_folders(folder.file("results"));
  run("run double.bundle -i photo.png -o results/");
  for (const char* name : {"large.png", "results/photo.png"}) {
    const Buffer<uint8_t> large = load_image(folder.file(name));
    EXPECT_EQ(io::extents_of(large), (std::vector{10, 8, 3}));
    EXPECT_EQ(large(9, 7, 2), 51);
  }
}

TEST_F(ModelCommand, SizesCanBeFixedOrEstimated) {
  EXPECT_HAS(run("bench double.onnx --dim width=6 --estimate height=7 --seconds 0.01"),
             "[12, 14, 3, 1]");
  EXPECT_HAS(run("run double.onnx --dim width=6 -i photo.png -o large.png", 1), "6");
  EXPECT_HAS(run("schedule double.onnx --dim w=6", 1), "'batch', 'height', 'width'");
  EXPECT_HAS(run("schedule double.onnx --estimate w=6", 2), "width, height, batch");
  EXPECT_HAS(run("schedule double.onnx --dim width", 2), "batch=8");
}

// Its network is stood in for by one whose best class is that of the brightest channel.
TEST_F(ModelCommand, TheExampleClassifiesAPhoto) {
  ModelMaker m;
  const std::string means = m.node(
      "Flatten", {m.node("GlobalAveragePool", {m.input("image", {"1", "3", "224", "224"})})});
  m.finish(m.node("Pad", {means, m.integers({0, 500, 0, 497})}));
  write_file_atomically(folder.file("resnet18.onnx"), serialize(m.model));
  write_file_atomically(folder.file("classify.pipe"), read_file("examples/networks/classify.pipe"));
  Buffer<uint8_t> green(40, 30, 3);
  green.sliced(2, 1).fill(255);
  save_image(green, folder.file("green.png"));
  run("run classify.pipe -i green.png -o best=best.npy --precision f16");
  EXPECT_EQ(Buffer<int>(load_array(folder.file("best.npy")))(), 501);
}

}  // namespace
}  // namespace bromide::testing
