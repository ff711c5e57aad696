// The `bromide` command, as a user runs it.
#include <bromide/array_io.h>
#include <bromide/image_io.h>
#include <gtest/gtest.h>

#include "support/files.h"
#include "support/process.h"
#include "support/text.h"

namespace bromide {
namespace {

using Words = std::vector<std::string>;

#define EXPECT_HAS(text, part) EXPECT_PRED_FORMAT2(::testing::IsSubstring, part, text)

class Command : public ::testing::Test {
 protected:
  void SetUp() override {
    write("gain.pipe",
          "input a: f32[w, h]\nparam gain: f32 = 2\noutput out[w, h]\n"
          "estimate w = 64, h = 32\nout(x, y) = a(x, y) * gain\n");
    Buffer<uint8_t> grey(5, 3);
    grey.fill(50);
    save_image(grey, file("grey.png"));
    save_array(convert_image(grey, Float(32)), file("a.npy"));
  }

  std::string file(const std::string& name) const { return folder_.file(name); }
  void write(const std::string& name, const std::string& text) const {
    write_file_atomically(file(name), text);
  }

  // In the test's folder.
  ProcessResult run(Words words) const {
    words.insert(words.begin(), {"env", "-C", folder_.path(), BROMIDE_COMMAND});
    return run_process(
        words, {.environment = {"BROMIDE_TARGET=cpu", "BROMIDE_CACHE_DIR=" + file("cache")}});
  }

  std::string succeed(const Words& words) const {
    const ProcessResult result = run(words);
    EXPECT_EQ(result.exit_code, 0) << join(words, " ") << '\n' << result.errors;
    return result.output;
  }
  std::string succeed_line(const std::string& line) const { return succeed(split_command(line)); }

  template <typename T>
  T first_pixel(const std::string& name) const {
    return Buffer<T>(load_image(file(name)))(0, 0);
  }

 private:
  TemporaryFolder folder_;
};

TEST_F(Command, PrintsABackwardPipelineThatRuns) {
  EXPECT_HAS(succeed_line("backward gain.pipe --of gain"), "output d_gain[]");
  succeed_line("backward gain.pipe -o back.pipe");
  succeed_line("run back.pipe -i a=a.npy -i d_out=a.npy -o d_a=d.png");
  EXPECT_EQ(first_pixel<uint8_t>("d.png"), 100);
  EXPECT_HAS(run({"backward", "gain.pipe", "--of", "gian"}).errors, "Did you mean 'gain'?");
  EXPECT_EQ(run({"backward", "gain.pipe", "-o", "gain.pipe"}).exit_code, 2);

  write("crop.pipe", "input a: f32[n]; output out[n - 2]; estimate n = 64; out(x) = a(x + 1)");
  succeed_line("backward crop.pipe -o back.pipe");
  EXPECT_HAS(succeed_line("bench back.pipe --size 9 --seconds 0.001"), "f32[9], f32[7] -> f32[9]");
}

TEST_F(Command, ScalesImagesForFloatsAndTakesOddPaths) {
  const std::string in = "- a=b,'c' $(d) \xC3\xA9.PNG", out = "[x,y]=\n.Pgm";
  write(in, read_file(file("grey.png")));
  EXPECT_HAS(
      succeed({"run", "gain.pipe", "-i", "./" + in, "-p", "gain=3", "-o", "out=" + out, "--check"}),
      "Check passed: 15");
  EXPECT_EQ(first_pixel<uint8_t>(out), 150);

  save_image(convert_image(load_image(file("grey.png")), UInt(16)), file("deep.png"));
  succeed({"run", "gain.pipe", "-i", "deep.png", "-o", "[a,b].png"});
  EXPECT_EQ(first_pixel<uint16_t>("[a,b].png"), 100 * 257);
}

TEST_F(Command, RunsManyFilesIntoAFolder) {
  write(
      "sum.pipe",
      "input a: f32[w, h]\ninput b: f32[w, h]\noutput out[w, h]\nout(x, y) = a(x, y) + b(x, y)\n");
  make_folders(file("in"));
  for (int i = 0; i < 5; ++i)
    save_image(Buffer<uint8_t>(5, 3).fill(i), file(concat("in/", i, "=.png")));
  EXPECT_HAS(succeed_line("run sum.pipe -i a=grey.png -i in -o out/ --check --trace t.json"),
             "of 5 files");
  for (int i = 0; i < 5; ++i) EXPECT_EQ(first_pixel<uint8_t>(concat("out/", i, "=.png")), 50 + i);
  for (const char* span : {R"("decode")", R"("out")", R"("encode")"})
    EXPECT_HAS(read_file(file("t.json")), span);
  succeed_line("run sum.pipe -i a=a.npy -i b=grey.png in/1=.png -o out --format pgm");
  EXPECT_EQ(first_pixel<uint8_t>("out/grey.pgm") + first_pixel<uint8_t>("out/1=.pgm"), 151);

  write("in/9.png", "not an image");
  const ProcessResult damaged = run({"run", "gain.pipe", "-i", "in", "-o", "out"});
  EXPECT_EQ(damaged.exit_code, 1);
  EXPECT_HAS(damaged.errors, "in/9.png");
  EXPECT_EQ(first_pixel<uint8_t>("out/4=.png"), 54);
  EXPECT_EQ(list_folder(file("out")).size(), 7U);
  EXPECT_HAS(run({"run", "gain.pipe", "-i", "in", "-o", "in"}).errors, "would replace an input");
  EXPECT_HAS(run({"run", "gain.pipe", "-i", "grey.png", "./grey.png", "-o", "out"}).errors,
             "would both be");
  EXPECT_EQ(run({"run", "gain.pipe", "-i", "grey.png", "a.npy", "-o", "x.png"}).exit_code, 2);
  EXPECT_EQ(run({"run", "gain.pipe", "-i", "grey.png", "--device-memory", "lots"}).exit_code, 2);
}

TEST_F(Command, AnArchiveGivesAndReceivesEveryBuffer) {
  write("two.pipe",
        "\xEF\xBB\xBFinput a: i32[n]\r\ninput b: i32[n]\r\nparam k: i32\r\noutput s[n]\r\n"
        "output t[]\r\ns(x) =\ta(x) - b(x)\r\nt() = {k, n}\r\n");
  int a[] = {10, 20}, b[] = {1, 2}, k[] = {7};
  save_arrays({{"b", Buffer<int>(b)}, {"k", Buffer<int>(k)}, {"a", Buffer<int>(a)}},
              file("in.npz"));
  for (const char* target : {"reference", "cpu"}) {
    succeed({"run", "two.pipe", "-i", "in.npz", "-o", "out.npz", "-o", "t.1=n.npy", "--target",
             target});
    const std::vector<NamedArray> out = load_arrays(file("out.npz"));
    ASSERT_EQ(join(out, " ", [](const NamedArray& array) { return array.name; }), "s t.0 t.1");
    EXPECT_EQ(Buffer<int>(out[0].buffer)(1), 18);
    EXPECT_EQ(Buffer<int>(out[1].buffer)(), 7);
    EXPECT_EQ(Buffer<int>(load_array(file("n.npy")))(), 2);
  }
}

TEST_F(Command, TheCallerChoosesAnOpenSize) {
  write("ramp.pipe", "output f\nf(x, y) = u8(x + y)");
  succeed_line("run ramp.pipe --size 7x2 -o f.png");
  EXPECT_EQ(load_image(file("f.png")).width(), 7);
}

TEST_F(Command, AnOutputGetsTheLayoutThatItIsPromised) {
  write("rgb.pipe", "output f[7 stride 3, 2, 3 stride 1]\nf(x, y, c) = u8(x + 10 * y + 100 * c)");
  for (const char* target : {"cpu", "reference"}) {
    succeed_line(concat("run rgb.pipe -o f.png --target ", target));
    EXPECT_EQ(Buffer<uint8_t>(load_image(file("f.png")))(5, 1, 2), 215);
  }
}

TEST_F(Command, FailsWithAReasonAndKeepsOldFiles) {
  write("typo.pipe", "output f[3]\nf(x) = x +* 2\n");
  write("shift.pipe", "input a: f32[w, h]\noutput f[w, h]\nf(x, y) = a(x + 1, y)\n");
  write("bad.sched", "out.split(z, a, b, 4)\n");
  write("cut.png", read_file(file("grey.png")).substr(0, 50));
  write("junk.bundle", "junk");
  save_array(Buffer<int>(2, 2), file("ints.npy"));
  save_image(Buffer<uint8_t>(2, 2, 3), file("colour.png"));
  struct Case {
    const char* line;
    int status;
    const char* message;
  };
  const Case cases[] = {
      {"frobnicate", 2, "frobnicate"},
      {"run", 2, "PIPELINE"},
      {"run gain.pipe -i a.npy --nonsense", 2, "--nonsense"},
      {"run gain.pipe -i b=a.npy", 2, "the inputs are: 'a'"},
      {"run gain.pipe -i a.npy -i a.npy", 2, "no input is left"},
      {"run gain.pipe -i a.npy -p gain=much", 2, "'much'"},
      {"run gain.pipe -i a.npy -p gian=1", 2, "'gain'"},
      {"run gain.pipe -i a.npy --target tpu", 2, "tpu"},
      {"run gain.pipe -i a.npy --size 4y4", 2, "640x480"},
      {"run gain.pipe -i a.npy --dump everything", 2, "source"},
      {"run gain.pipe -i a.npy -o out=x.gif", 2, ".png"},
      {"run junk.bundle --check", 2, ".pipe"},
      {"run gain.pipe", 1, "-i a=FILE"},
      {"run absent.pipe", 1, "absent.pipe"},
      {"run typo.pipe", 1, "typo.pipe:2:11"},
      {"run junk.bundle", 1, "junk.bundle"},
      {"run gain.pipe -i cut.png", 1, "'cut.png'"},
      {"run gain.pipe -i ints.npy", 1, "i32[2, 2]"},
      {"run gain.pipe -i colour.png", 1, "grey"},
      {"run shift.pipe -i a.npy", 1, "'a'"},
      {"run gain.pipe -i a.npy --schedule bad.sched", 1, "bad.sched:1"},
      {"run gain.pipe -i a.npy --report absent/report.json", 1, "absent/report.json"},
  };
  write("old.npz", "old");
  for (const Case& c : cases) {
    const ProcessResult result = run(split_command(concat(c.line, " -o old.npz")));
    EXPECT_EQ(result.exit_code, c.status) << c.line << '\n' << result.errors;
    EXPECT_HAS(result.errors, c.message) << c.line;
    EXPECT_EQ(read_file(file("old.npz")), "old") << c.line;
  }
  EXPECT_EQ(run({}).exit_code, 2);
}

TEST_F(Command, APrintedScheduleCanBeReplayed) {
  write("gain.sched", succeed_line("schedule gain.pipe"));
  EXPECT_HAS(read_file(file("gain.sched")), "out.");
  const ProcessResult result =
      run(split_command("run gain.pipe -i a.npy --schedule gain.sched --check --dump source"));
  EXPECT_HAS(result.output, "Check passed");
  EXPECT_HAS(result.errors, "After source");
}

TEST_F(Command, BenchReportsAndASecondRunCompilesNothing) {
  EXPECT_HAS(succeed_line("bench gain.pipe --seconds 0.01 --check --report r.json"), "f32[64, 32]");
  for (const char* key : {"target", "device", "kernels", "device_bytes", "schedule", "lower",
                          "compile", "device_init", "load", "first_result", "us_per_run"}) {
    EXPECT_HAS(read_file(file("r.json")), concat('"', key, "\":"));
  }
  succeed_line("run gain.pipe -i a.npy");
  succeed_line("run gain.pipe -i a.npy --report r.json");
  EXPECT_HAS(read_file(file("r.json")), "\"compiled\": 0,");
  EXPECT_EQ(succeed_line("cache info").find("bundles: 0"), std::string::npos);
  succeed_line("cache clear");
  EXPECT_HAS(succeed_line("cache info"), "bundles: 0");
}

TEST_F(Command, CompilesAheadOfTime) {
  succeed_line("compile gain.pipe --target cpu --target opencl -o gain.bundle");
  EXPECT_HAS(succeed_line("inspect gain.bundle"), "opencl");
  succeed_line("run gain.bundle -i grey.png -o out.png");
  EXPECT_EQ(first_pixel<uint8_t>("out.png"), 100);

  succeed_line(
      "compile gain.pipe --target host-cuda-cuda_capability_90 --emit source -o new/kernels");
  EXPECT_HAS(join(list_folder(file("new/kernels")), " "), ".cu");
  succeed_line("compile gain.pipe --emit library --function brighten -o library");
  EXPECT_EQ(join(list_folder(file("library")), " "), "brighten.a brighten.h");
}

TEST_F(Command, PreCompiledProgramsAreMadeThenLoaded) {
  if (succeed_line("devices").find("opencl: unavailable") != std::string::npos)
    GTEST_SKIP() << "no OpenCL";
  write("kept.bin", "from somewhere else");
  const std::string line =
      "run gain.pipe -i a.npy --target opencl --pre-compiled kept.bin --check --report r.json";
  EXPECT_HAS(run(split_command(line)).errors, "rebuilding");
  succeed_line("cache clear");
  succeed_line(line);
  EXPECT_HAS(read_file(file("r.json")), "\"compiled\": 0,");
}

TEST_F(Command, TakesAnAutoschedulerByNameOrPath) {
  const std::string root = succeed_line("schedule gain.pipe --autoscheduler root");
  EXPECT_HAS(root, "out.split(x, x, lane,");
  EXPECT_EQ(succeed({"schedule", "gain.pipe", "--autoscheduler", ROOT_PLUGIN}), root);

  // The bundle that is cached for Bromide's own schedule must not answer for a plug-in.
  succeed_line("run gain.pipe -i a.npy --check");
  const std::string line = "run gain.pipe -i a.npy --check --autoscheduler root";
  EXPECT_HAS(succeed_line(line), "Check passed");
  EXPECT_HAS(run(split_command(line + " --autoscheduler-option threads=0")).errors, "positive");
  EXPECT_EQ(run(split_command(line + " --autoscheduler-option threads")).exit_code, 2);
}

TEST_F(Command, DrawsAScheduleAndKeepsNamesAsText) {
  write("<i>.pipe", R"(input `"><img>`: f32[w, h]; output out[w, h]; estimate w = 640, h = 480
      `</pre><b>, &amp;`(x, y) = `"><img>`(x, y) * 2
      out(x, y) = `</pre><b>, &amp;`(x, y) + 1
      `</pre><b>, &amp;`.compute_root().gpu_tile(x, y, xi, yi, 16, 4))");
  succeed({"schedule", "<i>.pipe", "--schedule", "fill", "--html", "page.html", "--target",
           "host-cuda-cuda_capability_90"});
  const std::string page = read_file(file("page.html"));
  for (const char* absent : {"<img", "<b>", "<i>", "&amp;", "<script", "http:", "https:"})
    EXPECT_EQ(page.find(absent), std::string::npos) << absent;
  EXPECT_HAS(page, "2 kernels for an sm_90");
  const size_t second = page.find("<article id=\"group1\"");
  const size_t first = page.find("<article id=\"group0\"");
  ASSERT_LT(first, second);
  const std::string pinned = page.substr(first, second - first);
  for (const char* part : {"&#60;/pre&#62;&#60;b&#62;, &#38;amp;", "no prediction", "gpu_tile",
                           "64 threads", "__global__"})
    EXPECT_HAS(pinned, part);
  for (const char* part : {"f32[640, 480]", "µs predicted, limited by ", "__global__"})
    EXPECT_HAS(page.substr(second), part);
}

TEST_F(Command, HelpHasExamples) {
  for (const char* line :
       {"--help", "run --help", "bench -h", "schedule --help", "compile --help"}) {
    EXPECT_HAS(succeed_line(line), "Examples:") << line;
  }
}

TEST_F(Command, EveryExampleAgreesWithTheReference) {
  for (const std::string& name : list_folder("examples")) {
    if (!name.ends_with(".pipe")) continue;
    const std::string path = real_path(join_path("examples", name));
    // Its fixed sizes take too long to evaluate.
    if (name == "conv_layer.pipe") {
      EXPECT_HAS(succeed({"schedule", path}), "out.");
      continue;
    }
    // Its bins come from floats, so a fused multiply-add can move a pixel to the next one.
    const char* precision = name == "hist.pipe" ? "strict" : "default";
    const char* size = name == "separable_conv.pipe" ? "32x13x11x2" : "70x45";
    EXPECT_HAS(succeed({"bench", path, "--size", size, "--seconds", "0.001", "--check",
                        "--precision", precision}),
               "Check passed")
        << name;
  }
}

}  // namespace
}  // namespace bromide
