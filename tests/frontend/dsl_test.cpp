#include <bromide/generator.h>
#include <gtest/gtest.h>

#include <cmath>
#include <sstream>

#include "support/files.h"

namespace bromide {
namespace {

using namespace ConciseCasts;

const Target kReference("reference");
const Target kCpu("cpu");

template <typename T>
T value_of(const Expr& e) {
  return evaluate<T>(e, kReference);
}

template <typename T = int>
std::vector<T> elements(const Buffer<T>& buffer) {
  return {buffer.begin(), buffer.end()};
}

template <typename Work>
std::string refusal(Work work) {
  try {
    work();
  } catch (const Error& error) {
    return error.what();
  }
  return "accepted";
}
#define EXPECT_REFUSED(statement, words) \
  EXPECT_PRED_FORMAT2(testing::IsSubstring, words, refusal([&] { static_cast<void>(statement); }))

using Ints = std::vector<int>;

TEST(Operators, TakeCppValuesAsHalideDoes) {
  EXPECT_EQ(value_of<uint8_t>(u8(200) + 100), 44);
  EXPECT_EQ(value_of<int>(u8(200) + Expr(100)), 300);
  EXPECT_EQ(value_of<uint32_t>(u8(255) << Expr(1)), 510U);
  EXPECT_EQ(value_of<float>(0.5f * u8(3)), 1.5f);
  EXPECT_EQ(value_of<double>(Expr(0.1) + 0), 0.1);
  EXPECT_EQ((Expr(float16_t(1)) * float16_t(2)).type(), Float(16));
  EXPECT_EQ(value_of<uint8_t>(max(u8(1), 7, 3)), 7);
  EXPECT_EQ(value_of<int>(select(Expr(1) > 2, 5, Expr(2) >= 2, 6, 7)), 6);
  EXPECT_EQ(value_of<int>(div_round_to_zero(-7, 2) * 10 + mod_round_to_zero(-7, -2)), -31);
  EXPECT_EQ(
      value_of<uint8_t>(saturating_sub(u8(3), u8(9)) + rounding_halving_add(u8(255), u8(254))),
      255);
  Expr three = 3;
  three *= Expr(1.5f);
  EXPECT_EQ(value_of<int>(three), 3);
  EXPECT_REFUSED(u8(1) + 300, "does not fit u8");
  EXPECT_REFUSED(Expr() + 1, "undefined Expr");
}

TEST(Funcs, HaveUpdatesTuplesAndImplicitVars) {
  Var x, y;
  Func f, g, h;
  f(x, y) = {x, y * 1.0f};
  f(x, y)[0] += 10;
  g(_) = f(_);
  h(x, _) = g(x, _)[0] + cast<int>(g(x, _)[1]);
  EXPECT_EQ(elements<int>(h.realize({2, 2}, kReference)), (Ints{10, 11, 11, 12}));
  EXPECT_EQ(g.realize({1, 1}, kReference)[1].type(), Float(32));
  EXPECT_REFUSED(f(x, y) = Tuple(1, 2.0f), "cannot be updated");
  EXPECT_REFUSED(h(0, 0) = 1, "has been realized");
  EXPECT_REFUSED(Expr(Func("blur")(x)), "'blur' is used before it is defined");
  EXPECT_REFUSED(h.realize({2}, kReference), "has 2 dimensions");
}

TEST(Funcs, StartFromTheirDeclaredType) {
  Func count(Float(32), 0, "count");
  count() += RDom(0, 4);
  EXPECT_EQ(value_of<float>(count()), 6.0f);
  EXPECT_REFUSED(Func(Float(32), 0, "f")() = 1, "'f' is declared as f32");
}

TEST(Domains, NestAndMayReadTheFuncThatTheyUpdate) {
  Var x;
  Func f;
  RDom r(0, 4), s(0, 3);
  f(x) = sum(r, maximum(s, r * s + x));
  RDom odd(0, 4);
  odd.where(f(odd) % 8 == 0);
  f(odd) = -1;
  EXPECT_EQ(elements<int>(f.realize({4}, kReference)), (Ints{12, -1, 20, -1}));
  EXPECT_REFUSED(odd.where(odd > 1), "in use already");
  EXPECT_REFUSED(sum(r + s), "Name the one");
  EXPECT_EQ(value_of<int>(argmax(r * (3 - r))[0]), 1);
}

TEST(Parameters, AreBoundAtEachCall) {
  Buffer<int> table(3);
  table.fill([](int i) { return i + 1; });
  ImageParam in(Int(32), 1, "in");
  Param<int> gain("gain", 2);
  Var x;
  Func f;
  f(x) = BoundaryConditions::mirror_image(table)(x) * gain + in(x + 1);
  EXPECT_REFUSED(f.realize({4}, kReference), "'in' has no buffer");
  f.infer_input_bounds({4});
  EXPECT_EQ(in.get().min(0) * 10 + in.get().extent(0), 14);
  EXPECT_EQ(elements<int>(f.realize({4}, kReference)), (Ints{2, 4, 6, 6}));
  gain.set(3);
  table(0) = 5;
  EXPECT_EQ(elements<int>(f.realize({4}, kReference)), (Ints{15, 6, 9, 9}));

  Buffer<int> out(4);
  f.compile_to_callable({gain, in}, kCpu)(-1, in.get(), out);
  EXPECT_EQ(elements(out), (Ints{-5, -2, -3, -3}));
  EXPECT_REFUSED(f.compile_to_callable({in}, kReference), "uses 'gain'");
}

Func scheduled_sums() {
  Var x, xi, u;
  RVar outer, inner;
  Func a("a"), b("a"), out;
  RDom r(0, 8);
  a(x) = x;
  b(x) += a(x + r);
  out(x) = b(x);
  LoopLevel late;
  a.in(b).compute_root();
  b.compute_at(late)
      .update()
      .split(r, outer, inner, 4)
      .rfactor(outer, u)
      .compute_root()
      .update()
      .parallel(u);
  out.split(x, x, xi, 2).bound(x, 0, 4);
  late.set(LoopLevel(out, x));
  return out;
}

TEST(Freezing, GivesEqualTextForEqualPrograms) {
  const std::string text = scheduled_sums().to_text();
  EXPECT_EQ(scheduled_sums().to_text(), text);
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "a$1.compute_at(f, v$0)", text);
  EXPECT_EQ(Pipeline::parse(text).to_text(), text);
  EXPECT_EQ(elements<int>(scheduled_sums().realize({4}, kCpu)), (Ints{28, 36, 44, 52}));
}

TEST(Freezing, CopesWithLongChains) {
  Var x;
  Func last = lambda(x, x);
  for (int i = 0; i < 10000; ++i) last = lambda(x, last(x) + 1);
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "lambda$10000", last.to_text());
}

TEST(Schedules, ChangeAfterARunAndListTheirLoops) {
  Var x("x"), y("y"), xi("xi"), yi("yi");
  Func f("f");
  f(x, y) = x + 10 * y;
  EXPECT_EQ(elements<int>(f.realize({2, 1}, kCpu)), (Ints{0, 1}));
  f.tile(x, y, xi, yi, 2, 2).reorder(y, x);
  std::string loops;
  for (const LoopDescription& loop : f.get_schedule().dims()) loops += loop.var + " ";
  EXPECT_EQ(loops, "xi yi y x __outermost ");
  f.vectorize(Var("missing"));
  EXPECT_REFUSED(f.realize({2, 1}, kCpu), "missing");
}

TEST(Schedules, ComeFromTheAutoscheduler) {
  ImageParam a(Float(32), 2);
  Var i, j;
  Func out("out");
  out(i, j) = a(i, j) * 2;
  out.estimate(i, 0, 1024).estimate(j, 0, 1024);
  const std::string schedule = Pipeline(out).auto_schedule(Target("host-cuda-cuda_capability_90"));
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "gpu_", schedule);

  const AutoschedulerParams root("Root", {{"threads", "48"}});
  EXPECT_PRED_FORMAT2(
      testing::IsSubstring, "lane, 48)",
      Pipeline(out).apply_autoscheduler(Target("host-cuda-cuda_capability_90"), root));
  // The choice lasts, and so is used when the pipeline is compiled.
  Pipeline(out).apply_autoscheduler(kCpu, {"Root"});
  testing::internal::CaptureStderr();
  out.print_loop_nest();
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "lane", testing::internal::GetCapturedStderr());
  EXPECT_REFUSED(Pipeline(out).apply_autoscheduler(kCpu, {"Rot"}), "no autoscheduler 'Rot'");
}

TEST(Schedules, NameTheFuncsOfWinogradsRule) {
  Buffer<float> image(4, 7, 5);
  Buffer<float> weights(8, 4, 3, 3);
  image.for_each_element([&](int c, int x, int y) { image(c, x, y) = float(c + x * y); });
  weights.fill(0.5F);
  Var m, x, y;
  const RDom r(0, 4, 0, 3, 0, 3);
  Func conv("conv");
  conv(m, x, y) += weights(m, r.x, r.y, r.z) * image(r.x, x + r.y, y + r.z);
  conv.bound(x, 0, 5).bound(y, 0, 3);
  Func sums = conv.winograd(4);
  sums.separate();
  sums.gpu_product(16, 16, 4).product_warps(1, 1, 1).product_stages(3).stagger_blocks(2);
  conv.step("conv_step2").compute_root();
  const Buffer<float> result = conv.realize({8, 5, 3}, kCpu);
  EXPECT_NEAR(result(7, 4, 2), 297, 0.01);
}

// The expected source, as code and as text.
#define PASTED(...)                                                \
  const auto paste = [](const Pipeline& pipeline) { __VA_ARGS__ }; \
  const std::string pasted = #__VA_ARGS__;

TEST(Schedules, PrintAsCppThatGivesThemBack) {
  const std::string algorithm = R"(
    input a: f32[w]
    param k: i32
    output f[w]
    domain r(0, 4)
    f(x) = sum(a(min(x + r, w - 1)) * k)
  )";
  const Pipeline scheduled = Pipeline::parse(algorithm + R"(
    f.when(k == 3)
    sum$1.inline_updates().compute_at(f, x)
    staged = a.in(sum$1)
    staged.compute_root()
    f.otherwise()
    total = sum$1.separate()
    part = total.update(0).rfactor(r.x, u)
    f.split(x, x, xi, 8, TailStrategy::GuardWithIf).gpu_block_size(8)
  )");
  // clang-format off
  PASTED(
    const Var x("x"); const Var u("u"); const Var xi("xi");
    Func f = pipeline.get_func("f");
    f.when((pipeline.parameter("k").expr() == 3));
    Func sum_1 = pipeline.get_func("sum$1");
    sum_1.inline_updates().compute_at(f, x);
    Func a = pipeline.get_func("a");
    Func staged = a.in(sum_1);
    staged.compute_root();
    f.otherwise();
    Func total = sum_1.separate();
    Func part = total.update(0).rfactor(RVar("r.x"), u);
    f.split(x, x, xi, 8, TailStrategy::GuardWithIf).gpu_block_size(8);
  )
  // clang-format on
  const TemporaryFolder folder;
  scheduled.compile_to_module(scheduled.infer_arguments(), "f", kCpu)
      .compile({{OutputFileType::schedule_header, folder.file("f.h")}});
  const auto squeezed = [](std::string text) {
    std::erase_if(text, [](char letter) { return letter == ' ' || letter == '\n'; });
    return text;
  };
  EXPECT_PRED_FORMAT2(testing::IsSubstring, squeezed(pasted),
                      squeezed(read_file(folder.file("f.h"))));

  const Pipeline plain = Pipeline::parse(algorithm);
  paste(plain);
  plain.parameter("a").set_buffer(Buffer<float>(2).fill(1));
  for (const int k : {3, 5}) {
    plain.parameter("k").set_scalar(k);
    EXPECT_EQ(elements<float>(plain.realize({}, kCpu)), std::vector<float>(2, 4.0f * k));
  }
}

TEST(Requirements, RefuseACallWithTheirMessageAndSurviveSaving) {
  Var x;
  Param<int> radius("radius", 4);
  const Func f = lambda(x, x + require(radius % 2 == 1, radius, "the radius is", radius));
  const Pipeline loaded = Pipeline::parse(f.to_text());
  loaded.parameter("radius").set_scalar(6);
  EXPECT_REFUSED(f.realize({1}, kCpu), "fails: the radius is 4");
  EXPECT_REFUSED(loaded.realize({1}, kReference), "fails: the radius is 6");
  EXPECT_REFUSED(require(x > 0, x), "the condition of require may use only");
}

TEST(Gradients, MatchFiniteDifferences) {
  Var x("x"), y("y");
  Buffer<double> data(8, 3);
  data.fill([](int i, int j) { return 0.55 + 0.4 * std::sin(7.0 * i + 3.0 * j); });
  const RDom r(-1, 3), along(2, 6), all(0, 4, 0, 3);
  const Func edge = BoundaryConditions::repeat_edge(data);
  Func smooth, pair, scan, patched, loss;
  smooth(x, y) = sum(edge(x + r, y) * (r + 2)) + maximum(edge(x - r, y + 1));
  pair(x, y) = {tanh(smooth(2 * x, y) / 8), lerp(smooth(7 - x, y), sqrt(edge(x, y)), edge(0, 0))};
  scan(x, y) = pair(x, y)[0] * log(pair(x, y)[1]);
  scan(along, y) = scan(along, y) * scan(along - 1, y) - edge(along, y) * scan(along - 2, y);
  patched(x, y) = scan(x + 4, y);
  patched(1, y) = exp(patched(2, y)) / edge(y, 2);
  patched(clamp(i32(edge(all.x, all.y) * 4), 0, 3), all.y) -= edge(all.x, 0);
  loss() = sum(pow(patched(all.x, all.y), 2));

  const Buffer<double> gradient = propagate_adjoints(loss)(data).realize({8, 3}, kReference);
  const auto loss_with = [&](double& element, double change) {
    const double kept = std::exchange(element, element + change);
    const double value = Buffer<double>(loss.realize({}, kReference))();
    element = kept;
    return value;
  };
  data.for_each_element([&](int i, int j) {
    const double slope = (loss_with(data(i, j), 1e-6) - loss_with(data(i, j), -1e-6)) / 2e-6;
    EXPECT_NEAR(gradient(i, j), slope, 1e-5) << i << ", " << j;
  });

  Func tangled;
  tangled(x) = edge(x, 0);
  tangled(r * r) = tangled(r * r) * 2 + edge(r, 1);
  EXPECT_REFUSED(propagate_adjoints(tangled), "may write an element several times");
}

TEST(Pipelines, LoadWithTheirSizesAndDefaults) {
  const Pipeline pipeline = Pipeline::parse(
      "input a: i32[n]\nparam k: i32 = 3\nconst c: i32[1] = {7}\noutput f[n - 1]\nf(x) = a(x) * k "
      "+ c(0) + n");
  pipeline.parameter("a").set_buffer(Buffer<int>(3).fill(1));
  EXPECT_EQ(elements<int>(pipeline.realize({}, kReference)), (Ints{13, 13}));
  EXPECT_REFUSED(pipeline.parameter("kk"), "Did you mean 'k'?");
}

class Scale : public Generator<Scale> {
 public:
  GeneratorParam<int> offset{"offset", 1, 0, 9};
  Input<Func[]> layers{"layers", 1};
  Input<float> gain{"gain", 2.0f};
  Output<Func[]> scaled{"scaled", {Float(32), Int(32)}, 1};

  void configure() { extra_ = add_output<int>("count"); }
  void generate() {
    Var x;
    scaled.resize(layers.size());
    for (size_t i = 0; i < layers.size(); ++i) scaled[i](x) = {layers[i](x) * gain, offset + x};
    (*extra_)() = static_cast<int>(layers.size());
  }

 private:
  Output<int>* extra_ = nullptr;
};
BROMIDE_REGISTER_GENERATOR(Scale, scale)

TEST(Generators, ApplyToFuncs) {
  Var x;
  const auto scale = GeneratorContext(kReference).create<Scale>();
  scale->offset.set(4);
  scale->apply(std::vector<Func>{lambda(x, x), lambda(x, -x)}, 3);
  EXPECT_EQ(value_of<float>(scale->scaled[1](2)[0] + scale->scaled[0](1)[1]), -1.0f);
  EXPECT_REFUSED(GeneratorContext(kReference).apply<Scale>(lambda(x, x)),
                 "nothing for the input 'gain'");
}

TEST(Generators, RunFromTheCommandLine) {
  const TemporaryFolder folder;
  const auto run = [&](std::vector<std::string> words) {
    words.insert(words.begin(), {"generator", "-o", folder.path(), "-e", "pipe", "target=host"});
    std::vector<char*> argv;
    for (std::string& word : words) argv.push_back(word.data());
    std::ostringstream errors;
    const int status = generator_main(static_cast<int>(argv.size()), argv.data(), errors);
    return std::to_string(status) + " " + errors.str();
  };
  EXPECT_EQ(run({"layers.size=2", "layers.type=uint8"}), "0 ");
  const std::string text = read_file(folder.file("scale.pipe"));
  for (const char* line :
       {"input layers_1: u8[?]", "param gain: f32 = 2.0", "output scaled_1[?]", "output count[]"}) {
    EXPECT_PRED_FORMAT2(testing::IsSubstring, line, text);
  }
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "layers.size=2", run({}));
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "from 0 to 9", run({"offset=10"}));
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "Did you mean 'offset'?", run({"ofset=1"}));
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "2 error: the output 'c_source'",
                      run({"-e", "c_source"}));
}

}  // namespace
}  // namespace bromide
