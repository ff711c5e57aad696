// Whole networks: what the import folds and chooses, composition, and what it refuses.
#include <bromide/bromide.h>
#include <bromide/network.h>
#include <unistd.h>

#include <algorithm>
#include <set>

#include "compile/ahead.h"
#include "frontend/text/parse.h"
#include "frontend/text/print.h"
#include "onnx/models.h"
#include "standin/targets.h"
#include "support/files.h"
#include "support/function_ref.h"
#include "support/text.h"

namespace bromide::testing {
namespace {

using network::import;
using network::Model;

std::vector<Model> small_networks() {
  return {small_resnet(), small_mobilenet(), small_unet(), small_upscaler()};
}

network::Options sized(int width, int height, int batch) {
  return {.sizes = {{"width", width}, {"height", height}, {"batch", batch}}};
}

::testing::AssertionResult is_refused(FunctionRef<void()> work,
                                      const std::vector<std::string>& words) {
  try {
    work();
  } catch (const Error& error) {
    for (const std::string& word : words) {
      if (std::string(error.what()).find(word) == std::string::npos)
        return ::testing::AssertionFailure() << "no '" << word << "' in: " << error.what();
    }
    return ::testing::AssertionSuccess();
  }
  return ::testing::AssertionFailure() << "it was accepted";
}

using Networks = OnEachTarget;
BROMIDE_ON_EACH_TARGET(Networks);

TEST_P(Networks, AgreeWithTheReference) {
  const RawBuffer image = noise({18, 14, 3, 2});
  for (const Model& model : small_networks()) {
    const ir::Pipeline pipeline = import(model);
    EXPECT_LT(error_between(run(pipeline, {image})[0], run(pipeline, {image}, target())[0]), 1e-4)
        << model.outputs[0];
  }
}

TEST_P(Networks, StayCloseInHalfPrecision) {
  const RawBuffer image = noise({16, 16, 3, 1});
  network::Options options = sized(16, 16, 1);
  options.half = true;
  const double error = error_between(run(import(small_resnet()), {image})[0],
                                     run(import(small_resnet(), options), {image}, target())[0]);
  EXPECT_LT(error, 5e-3);
  EXPECT_GT(error, 1e-6);
}

Model tower(int layers) {
  ModelMaker m;
  std::string x = m.input("image", {"1", "32", "6", "6"});
  for (int i = 0; i < layers; ++i) x = m.node("Relu", {m.conv(x, 32, 32, 3)});
  return m.finish(x);
}

// On a GPU of capability 90, this many kernels are chained.
TEST_P(Networks, RepeatedLayersShareAKernelAndKeepTheirOwnWeights) {
  const ir::Pipeline pipeline = import(tower(34));
  const RawBuffer image = noise({6, 6, 32, 1});
  EXPECT_LT(error_between(run(pipeline, {image})[0], run(pipeline, {image}, target())[0]), 1e-4);
  if (is_standin()) {
    EXPECT_GE(standin::call_count("cuGraphAddDependencies"), 33);
  }
}

TEST(Compiling, EqualLayersAndVariantsShareTheirKernels) {
  for (const char* target : {"host-cuda-cuda_capability_90", "host-opencl", "host"}) {
    std::set<std::string> symbols;
    for (const auto& file : compile::emit_sources(import(tower(12)), {}, {Target(target)})) {
      for (size_t at = 0; (at = file.bytes.find(" kernel_", at + 1)) != std::string::npos;)
        symbols.insert(file.bytes.substr(at, 24));
    }
    EXPECT_GE(symbols.size(), 3) << target;
    EXPECT_LE(symbols.size(), 10) << target;
  }
}

TEST(Import, SymbolicSizesGiveWhatFixedOnesDo) {
  for (const Model& model : small_networks()) {
    const ir::Pipeline open = import(model);
    for (const auto& [width, height, batch] : {std::tuple(2, 4, 1), {14, 10, 3}}) {
      const RawBuffer image = noise({width, height, 3, batch});
      EXPECT_LT(error_between(run(import(model, sized(width, height, batch)), {image})[0],
                              run(open, {image})[0]),
                1e-5);
    }
  }
}

// Weights that arrive at run time can be neither folded nor packed.
TEST(Import, FoldingAndPackingChangeNoResult) {
  for (const Model& model : small_networks()) {
    Model unfolded = model;
    std::vector<RawBuffer> inputs{noise({12, 8, 3, 2})};
    for (const auto& [name, data] : model.constants) {
      if (!data.type.is_float() || data.count() <= 4) continue;
      network::Input& input = unfolded.inputs.emplace_back(network::Input{name, data.type});
      for (const int64_t extent : data.dims) input.dims.push_back({extent});
      inputs.push_back(buffer_of(data));
      unfolded.constants.erase(name);
    }
    const RawBuffer expected = run(import(unfolded), inputs)[0];
    EXPECT_LT(error_between(expected, run(import(model), {inputs[0]})[0]), 1e-5);
    EXPECT_LT(error_between(expected, run(import(model, {.half = true}), {inputs[0]})[0]), 1e-2);
  }
}

TEST(Import, ALayerIsOneSumAndOnePointwiseFuncWithTheChannelsInnermost) {
  ModelMaker m;
  const std::string first =
      m.node("Relu", {m.conv(m.input("image", {"1", "3", "9", "9"}), 3, 16, 1)});
  const Model model = m.finish(m.node("Relu", {m.node("Add", {m.conv(first, 16, 16, 1), first})}));
  const ir::Pipeline pipeline = import(model);
  ASSERT_EQ(pipeline.funcs.size(), 4) << text::print(pipeline);
  EXPECT_EQ(pipeline.constants.size(), 4);
  EXPECT_EQ(pipeline.funcs[1].dims[0].var, "c");
  const ir::Pipeline half = import(model, {.half = true});
  for (const ir::Func& func : half.funcs) {
    const bool is_wide = func.has_updates() || half.find_output(func.name) != nullptr;
    EXPECT_EQ(func.type(), Float(is_wide ? 32 : 16)) << func.name;
  }
}

TEST(Import, HalfWeightsRoundAsTheTypeDoes) {
  std::vector<double> values;
  for (int bits = 0; bits < 0x7BFF; bits += 7) {
    const double low = float16_t::make_from_bits(bits), high = float16_t::make_from_bits(bits + 1);
    for (const double part : {0.0, 0.49, 0.5, 0.51}) values.push_back(-(low + part * (high - low)));
  }
  ModelMaker m;
  const std::string row = m.node("Unsqueeze", {m.reals(values), m.integers({0})});
  const ir::Pipeline pipeline =
      import(m.finish(m.node("MatMul", {m.input("x", {"1", "1"}), row})), {.half = true});
  const network::Data packed{Float(16), {}, pipeline.constants.at(0).bytes};
  for (int64_t i = 0; i < std::ssize(values); ++i)
    ASSERT_EQ(packed.real(i), float{float16_t(static_cast<float>(values[i]))}) << values[i];

  ModelMaker large;
  large.finish(large.node("MatMul", {large.input("x", {"1", "2"}), large.reals({1, 1e6})}));
  EXPECT_TRUE(is_refused([&] { import(large.model, {.half = true}); }, {"too large for f16"}));
}

TEST(Import, ABroadcastConstantIsNotWrittenOut) {
  ModelMaker m;
  const std::string wide = m.node("Expand", {m.weights({1000}, 1), m.integers({100000, 1000})});
  const ir::Pipeline pipeline = import(m.finish(m.node("Add", {m.input("x", {"1"}), wide})));
  ASSERT_EQ(pipeline.constants.size(), 1);
  EXPECT_EQ(pipeline.constants[0].bytes->size(), 4000);
}

TEST(Import, SizesThatTheNetworkCannotTakeAreRefusedAtTheCall) {
  EXPECT_TRUE(is_refused([] { run(import(small_unet()), {noise({9, 8, 3, 1})}); },
                         {"Concat", "axis 3", "9", "8"}));
  EXPECT_TRUE(is_refused([] { import(small_unet(), sized(9, 8, 1)); }, {"Concat", "[9, 8]"}));
  EXPECT_TRUE(is_refused([] { import(small_unet(), {.sizes = {{"w", 8}}}); }, {"'w'", "'width'"}));
}

TEST(Import, UnsupportedOperatorsAreAllListed) {
  ModelMaker m;
  std::string x = m.input("x", {"4"});
  m.node("Unused", {x});
  for (const char* type : {"NonZero", "Relu", "com.example.Thing", "NonZero"})
    x = m.node(type, {x});
  EXPECT_TRUE(is_refused([&] { import(m.finish(x)); },
                         {"support: 'NonZero' (2 nodes), 'com.example.Thing' (1 node)."}));
}

TEST(Import, MalformedGraphsAreRefused) {
  const auto refuses = [](const char* type, const std::vector<std::string>& inputs,
                          const Attributes& attributes, const std::string& words) {
    ModelMaker m;
    m.input("x", {"1", "4", "5", "5"});
    m.weights({4, 3, 3, 3}, 1);
    m.integers({7, -1});
    EXPECT_TRUE(
        is_refused([&] { import(m.finish(m.node(type, inputs, attributes))); }, {type, words}));
  };
  EXPECT_TRUE(
      is_refused([] { import({.inputs = {{"", Float(32)}}, .outputs = {""}}); }, {"no name"}));
  refuses("Relu", {"y"}, {}, "nothing before defines it");
  refuses("Relu", {"Relu0"}, {}, "nothing before defines it");
  refuses("Relu", {}, {}, "input 0 is missing");
  refuses("Relu", {"x"}, {{"leak", {{1}}}}, "'leak' is not supported");
  refuses("Add", {"x", "w0"}, {}, "differ");
  refuses("Add", {"x", "w1"}, {}, "is i64");
  refuses("Conv", {"x", "w0"}, {}, "channels");
  refuses("Conv", {"x", "w0"}, {{"strides", {{0, 1}}}}, "'strides'");
  refuses("MaxPool", {"x"}, {{"kernel_shape", {{7, 7}}}}, "smaller than its window");
  refuses("Reshape", {"x", "w1"}, {}, "cannot become");
  refuses("Softmax", {"x"}, {{"axis", {{4}}}}, "no axis 4");
  refuses("Transpose", {"x"}, {{"perm", {{0, 1, 1, 2}}}}, "repeated");
}

TEST(Reading, DamagedFilesAreRefusedOrImported) {
  const std::string whole = serialize(small_unet());
  EXPECT_TRUE(is_refused([&] { network::parse_model(whole.substr(0, 300)); }, {"cut short"}));
  EXPECT_TRUE(is_refused([] { network::parse_model(""); }, {"no graph"}));
  EXPECT_TRUE(
      is_refused([] { network::parse_model("version https://git-lfs"); }, {"git lfs pull"}));
  for (const auto& [tensor, words] : {std::pair("dims: 3 float_data: [1, 2]", "needs 12 bytes"),
                                      {"dims: [65536, 65536]", "impossible"},
                                      {"dims: -1", "impossible"}}) {
    const std::string bytes =
        serialize_text(concat("graph { initializer { name: 'w' data_type: 1 ", tensor, "}}"));
    EXPECT_TRUE(is_refused([&] { network::parse_model(bytes); }, {"'w'", words}));
  }
  int refused = 0;
  for (size_t at = 0; at < 900; at += 3) {
    std::string damaged = whole;
    damaged[at] ^= static_cast<char>(1 << at % 7);
    refused += is_refused([&] { import(network::parse_model(damaged)); }, {}) ? 1 : 0;
  }
  EXPECT_GT(refused, 200);
}

TEST(Reading, TheModelsOwnFunctionsAreWrittenOut) {
  const std::string text = R"(
    opset_import { version: 18 }
    graph {
      input { name: 'x' type { tensor_type { elem_type: 1 shape { dim { dim_value: 1 } } } } }
      node { domain: 'my' op_type: 'Leak' input: 'x' output: 't' attribute { name: 'by' f: 2 } }
      node { domain: 'my' op_type: 'Leak' input: 't' output: 'y' attribute { name: 'by' f: 5 } }
      output { name: 'y' }
    }
    functions {
      domain: 'my' name: 'Leak' input: 'a' output: 'b'
      node { op_type: 'Identity' input: 'a' output: 't' }
      node { input: 't' output: 'b' )";
  const Model model = network::parse_model(serialize_text(
      text + "op_type: 'LeakyRelu' attribute { name: 'alpha' ref_attr_name: 'by' } } }"));
  Buffer<float> x(1);
  x(0) = -1;
  EXPECT_EQ(Buffer<float>(run(import(model), {x})[0])(0), -10);
  EXPECT_TRUE(is_refused(
      [&] { network::parse_model(serialize_text(text + "domain: 'my' op_type: 'Leak' } }")); },
      {"calls itself"}));
}

class ModelFiles : public ::testing::Test {
 protected:
  std::string write(const std::string& name, const std::string& bytes) {
    make_folders(folder_of(folder.file(name)));
    write_file_atomically(folder.file(name), bytes, Durability::Unsynced);
    return folder.file(name);
  }
  std::string with_weights_at(const std::string& location) {
    weights.clear();
    return write("model/net.onnx", serialize(small_resnet(), location, &weights));
  }

  TemporaryFolder folder;
  std::string weights;
};

TEST_F(ModelFiles, ExternalWeightsAreReadFromTheModelsFolder) {
  const std::string path = with_weights_at("data/weights.bin");
  EXPECT_TRUE(
      is_refused([&] { text::load(path); }, {"net.onnx", "data/weights.bin", "no such file"}));
  write("model/data/weights.bin", weights.substr(0, weights.size() - 1));
  EXPECT_TRUE(is_refused([&] { text::load(path); }, {"too few"}));
  write("model/data/weights.bin", weights);
  EXPECT_TRUE(text::load(path).pipeline == import(small_resnet()));
}

TEST_F(ModelFiles, ExternalWeightsMayNotLeaveIt) {
  with_weights_at("");
  const std::string outside = write("model-two/weights.bin", weights);
  ASSERT_EQ(symlink(outside.c_str(), folder.file("model/link.bin").c_str()), 0);
  ASSERT_EQ(symlink("../model-two", folder.file("model/linked").c_str()), 0);
  for (const std::string& location :
       {outside, {"../model-two/weights.bin"}, {"link.bin"}, {"linked/weights.bin"}}) {
    EXPECT_TRUE(
        is_refused([&] { text::load(with_weights_at(location)); }, {"outside the model's folder"}));
  }
}

TEST_F(ModelFiles, ANetworkComposesWithStagesInTextAndInCpp) {
  const std::string model = write("unet.onnx", serialize(small_unet()));
  const RawBuffer photo = noise({24, 16, 3});
  const ir::Pipeline halving = text::parse(R"(
    input photo: f32[w, h, 3]
    output small[w / 2, h / 2, 3, 1]
    small(x, y, c, n) = photo(2 * x, 2 * y, c) * 2)")
                                   .pipeline;
  const RawBuffer expected =
      run(import(small_unet()), run(halving, {photo}))[0].sliced(3, 0).sliced(2, 1).copy();

  const std::string path = write("both.pipe", R"(
    input photo: f32[w, h, 3]
    output out[w / 2, h / 2]
    small(x, y, c) = photo(2 * x, 2 * y, c) * 2
    mask = network("unet.onnx", small[w / 2, h / 2, 3])
    out(x, y) = mask(x, y, 1, 0))");
  const ir::Pipeline composed = text::load(path).pipeline;
  EXPECT_LT(error_between(expected, run(composed, {photo})[0]), 1e-6);
  EXPECT_TRUE(text::parse(text::print(composed)).pipeline == composed);

  ImageParam input(Float(32), 3, "photo");
  Func small("small"), out;
  const Var x, y, c;
  small(x, y, c) = input(2 * x, 2 * y, c) * 2;
  const Network network = Network::load(model);
  out(x, y) = network(small, {input.width() / 2, input.height() / 2, 3})(x, y, 1, 0);
  input.set(Buffer<float>(photo));
  EXPECT_LT(error_between(expected, Buffer<float>(out.realize({12, 8}, Target("cpu")))), 1e-4);
  input.set(Buffer<float>(noise({22, 16, 3})));
  EXPECT_TRUE(is_refused([&] { out.realize({11, 8}, Target("reference")); }, {"Concat"}));
  EXPECT_TRUE(is_refused([&] { network(small); }, {"'width'", "Give the sizes of 'small'"}));

  const Pipeline alone = Pipeline::load(model);
  EXPECT_EQ(alone.outputs()[0].name(), network.output_names()[0]);
  EXPECT_EQ(alone.parameter("image").dimensions(), 4);
}

TEST_F(ModelFiles, MistakesInComposingAreExplained) {
  write("unet.onnx", serialize(small_unet()));
  const auto refuses = [&](const std::string& statement, const std::string& words) {
    const std::string path =
        write("wrong.pipe", "input a: f32[w, h, 4]\ninput b: u8[w, h, 3]\noutput m\n" + statement);
    EXPECT_TRUE(is_refused([&] { text::load(path); }, {"wrong.pipe:4", words}));
  };
  refuses("m = network(\"unet.onnx\", a)", "[3, 4]");
  refuses("m = network(\"unet.onnx\", b)", "is u8");
  refuses("m = network(\"unet.onnx\", a, a)", "takes 1 input");
  refuses("m, n = network(\"unet.onnx\", a)", "only 1 output");
  refuses("m = network(\"../unet.onnx\", a)", "beside the pipeline");
  refuses("m = network(\"absent.onnx\", a)", "absent.onnx");
}

}  // namespace
}  // namespace bromide::testing
