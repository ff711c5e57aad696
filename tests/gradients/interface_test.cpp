// propagate_adjoints and backward_pipeline, as programs use them.
#include <bromide/bromide.h>
#include <gmock/gmock.h>

#include <cmath>

namespace bromide {
namespace {

using Names = std::vector<std::string>;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

#define EXPECT_REFUSED(statement, words) \
  EXPECT_THAT([&] { statement; }, ThrowsMessage<CompileError>(HasSubstr(words)))

const Target kReference("reference");

Buffer<float> line_of(const std::vector<float>& values) {
  Buffer<float> buffer(static_cast<int>(values.size()));
  buffer.fill([&](int i) { return values[i]; });
  return buffer;
}

std::vector<float> elements(const Buffer<float>& buffer) {
  return {buffer.data(), buffer.data() + buffer.number_of_elements()};
}

// Of the sum of the outputs, which has as many elements as `a`.
std::vector<float> gradient_at(const std::string& definitions, const std::vector<float>& a) {
  const Pipeline backward =
      backward_pipeline(Pipeline::parse("input a: f32[n]; output out[n]\n" + definitions)).pipeline;
  backward.parameter("a").set_buffer(line_of(a));
  backward.parameter("d_out").set_buffer(line_of(std::vector<float>(a.size(), 1)));
  return elements(backward.realize({}, kReference));
}

const char* const kMixed =
    "input a: f32[n]; input mask: u8[n]; input unused: f32[2]; param gain: f32 = 2\n"
    "param k: i32 = 1; const c: f32[1] = {3}; output pair[n - 1]; output count[]\n"
    "pair(x) = {mask(x), a(x + k) * a(x) * gain * c(0)}; count() = k";

TEST(BackwardPipeline, NamesItsArgumentsAndSizesItsOutputs) {
  const BackwardPipeline backward = backward_pipeline(Pipeline::parse(kMixed));
  EXPECT_EQ(backward.adjoints, (Names{"", "d_pair.1", ""}));
  EXPECT_EQ(backward.of, (Names{"a", "unused", "gain"}));
  backward.pipeline.parameter("a").set_buffer(line_of({1, 2, 3}));
  backward.pipeline.parameter("mask").set_buffer(Buffer<uint8_t>(3));
  backward.pipeline.parameter("unused").set_buffer(line_of({5, 5}));
  backward.pipeline.parameter("d_pair.1").set_buffer(line_of({1, 10}));
  const Realization gradients = backward.pipeline.realize({}, Target("cpu"));
  EXPECT_EQ(elements(gradients[0]), (std::vector<float>{12, 186, 120}));
  EXPECT_EQ(elements(gradients[1]), (std::vector<float>{0, 0}));
  EXPECT_EQ(elements(gradients[2]), std::vector<float>{186});
  EXPECT_EQ(backward_pipeline(Pipeline::parse(kMixed), {"gain", "a"}).of, (Names{"gain", "a"}));
}

TEST(BackwardPipeline, TakesFuncsWithOpenShapesAndTakenNames) {
  ImageParam a(Float(32), 1, "a");
  Var x;
  Func square("d_a"), out("out");
  square(x) = a(x) * a(x);
  out(x) = square(x + 1) * cast<float>(out.output_buffer().dim(0).extent());
  const BackwardPipeline backward = backward_pipeline(out);
  backward.pipeline.parameter("a").set_buffer(line_of({1, 2, 3, 4}).translated(0, 5));
  backward.pipeline.parameter(backward.adjoints[0]).set_buffer(line_of({1, 1}).translated(0, 5));
  const Buffer<float> gradient = backward.pipeline.realize({}, Target("cpu"));
  EXPECT_EQ(gradient.dim(0).min(), 5);
  EXPECT_EQ(elements(gradient), (std::vector<float>{0, 8, 12, 0}));
}

TEST(BackwardPipeline, SumsHalfFloatsInSinglePrecision) {
  const Pipeline backward =
      backward_pipeline(Pipeline::parse("input a: f16[1]; output out[4000]; out(x) = a(0)"))
          .pipeline;
  backward.parameter("a").set_buffer(Buffer<float16_t>(1));
  backward.parameter("d_out").set_buffer(Buffer<float16_t>(4000).fill(float16_t(1.0f)));
  const Buffer<float16_t> gradient = backward.realize({}, kReference);
  EXPECT_EQ(static_cast<float>(gradient(0)), 4000);
}

TEST(BackwardPipeline, SettlesKinksAndTies) {
  using Floats = std::vector<float>;
  EXPECT_EQ(gradient_at("out(x) = abs(a(x))", {-1, 0, 1}), (Floats{-1, 0, 1}));
  EXPECT_EQ(gradient_at("out(x) = clamp(a(x), 0, 1)", {-1, 0, 1, 2, NAN}), (Floats{0, 1, 1, 0, 0}));
  EXPECT_EQ(gradient_at("out(x) = max(0, a(x))", {-1, 0, 1}), (Floats{0, 0, 1}));
  EXPECT_EQ(gradient_at("domain r(a); out(x) = maximum(a(r))", {NAN, 2, 2}), (Floats{0, 3, 0}));
  EXPECT_EQ(gradient_at("domain r(a); out(x) = product(a(r))", {2, 0, 4}), (Floats{0, 24, 0}));
  EXPECT_EQ(gradient_at("domain r(a); out(x) = product(a(r))", {2, 0, 0}), (Floats{0, 0, 0}));
}

TEST(BackwardPipeline, RefusesWithCauseAndCure) {
  const Pipeline mixed = Pipeline::parse(kMixed);
  EXPECT_REFUSED(backward_pipeline(mixed, {"gian"}), "Did you mean 'gain'?");
  EXPECT_REFUSED(backward_pipeline(mixed, {"mask"}), "'mask' is u8");
  EXPECT_REFUSED(backward_pipeline(mixed, {"c"}), "Declare it as an input");
  EXPECT_REFUSED(backward_pipeline(mixed, {"a", "a"}), "twice");
  EXPECT_REFUSED(backward_pipeline(Pipeline()), "undefined Pipeline");
  EXPECT_REFUSED(backward_pipeline(Pipeline::load("examples/hist.pipe")), "no float input");
  EXPECT_REFUSED(backward_pipeline(Pipeline::load("examples/slice.pipe")), "no output");
  EXPECT_REFUSED(gradient_at("out(x) = undef(f32); out(x) *= a(x)", {1}), "before the call");

  const Pipeline tangled = Pipeline::parse(
      "input a: f32[n]; param p: f32; output out[n]; domain r(a)\n"
      "f(x) = a(x); f(r * r % n) = sin(f(r)); out(x) = f(x) * p");
  EXPECT_REFUSED(backward_pipeline(tangled), "update 0 of 'f' cannot be differentiated");
  EXPECT_EQ(backward_pipeline(tangled, {"p"}).of, Names{"p"});
}

TEST(PropagateAdjoints, GivesThoseOfEachDefinitionAndParameter) {
  const Buffer<float> data = line_of({1, 2, 3});
  Param<float> gain("gain", 2);
  Var x;
  RDom r(1, 2);
  Func f, other;
  f(x) = data(x);
  f(r) += gain * f(r - 1);
  other(x) = 1.0f;
  const Derivative d = propagate_adjoints(f, line_of({0, 0, 1}));
  EXPECT_EQ(elements(d(f, 0).realize({3}, kReference)), (std::vector<float>{0, 0, 1}));
  EXPECT_EQ(elements(d(f).realize({3}, kReference)), (std::vector<float>{4, 2, 1}));
  EXPECT_EQ(elements(d(data).realize({2}, Target("cpu"))), (std::vector<float>{4, 2}));
  EXPECT_EQ(elements(d(gain).realize({}, kReference)), std::vector<float>{6});
  EXPECT_EQ(elements(d(other).realize({1}, kReference)), std::vector<float>{0});
}

TEST(PropagateAdjoints, DifferentiatesAGradientAgain) {
  const Buffer<float> data = line_of({1, 2, 3});
  const Func edge = BoundaryConditions::repeat_edge(data);
  RDom r(0, 3);
  Func loss, total;
  loss() = sum(pow(edge(r + 1), 3));
  total() = sum(propagate_adjoints(loss)(data)(r));
  EXPECT_EQ(elements(propagate_adjoints(total)(data).realize({3}, kReference)),
            (std::vector<float>{0, 12, 36}));
}

TEST(PropagateAdjoints, HasNoneForAFuncThatIsReadWithoutLimits) {
  const Buffer<float> data = line_of({2, 9, 0});
  const Func edge = BoundaryConditions::repeat_edge(data);
  RDom r(0, 3);
  Func loss;
  loss() = sum(edge(cast<int>(data(r))));
  const Derivative d = propagate_adjoints(loss);
  EXPECT_EQ(elements(d(data).realize({3}, kReference)), (std::vector<float>{1, 0, 2}));
  EXPECT_REFUSED(d(edge), "Wrap those in clamp()");
}

}  // namespace
}  // namespace bromide
