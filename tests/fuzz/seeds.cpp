// Writes each fuzzer's first inputs below the folder that it is given.
#include "frontend/text/parse.h"
#include "frontend/text/print.h"
#include "io/images/image.h"
#include "io/sample_files.h"
#include "random/generators.h"
#include "support/files.h"
#include "support/text.h"

int main(int argc, char** argv) {
  using namespace bromide;
  if (argc != 2) return 2;
  const auto write = [&](const char* fuzzer, const std::string& name, const std::string& bytes) {
    const std::string folder = join_path(argv[1], fuzzer);
    make_folders(folder);
    write_file_atomically(join_path(folder, name), bytes, Durability::Unsynced);
  };
  for (const testing::SampleFile& file : testing::sample_files()) {
    write(io::is_image_path(file.name) ? "images" : "arrays", file.name, file.bytes);
  }
  for (uint64_t seed = 0; seed < 200; ++seed) {
    const std::string source = testing::random_pipeline(seed);
    const ir::Pipeline pipeline = text::parse(source).pipeline;
    const std::string schedule =
        testing::random_schedule(pipeline, seed, 0, seed % 2 == 0).directives;
    write("text", concat(seed, ".pipe"),
          concat(seed % 5 == 0 ? text::print(pipeline) : source, seed % 3 == 0 ? "\n---\n" : "\n",
                 schedule));
  }
  return 0;
}
