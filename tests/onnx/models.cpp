#include "onnx/models.h"

#include <google/protobuf/text_format.h>
#include <onnx/onnx_pb.h>

#include <cmath>
#include <cstring>

#include "compile/jit.h"
#include "io/arrays/source.h"
#include "support/hash.h"
#include "support/text.h"

namespace bromide::testing {
namespace {

double uniform(uint64_t seed, uint64_t position) {
  return std::ldexp(static_cast<double>(hash_combine(seed, position) >> 11), -52) - 1;
}

ModelMaker with_image() {
  ModelMaker maker;
  maker.input("image", {"batch", "3", "height", "width"});
  return maker;
}

}  // namespace

std::string ModelMaker::input(const std::string& name, const std::vector<std::string>& sizes) {
  network::Input& input = model.inputs.emplace_back(network::Input{name, Float(32)});
  for (const std::string& size : sizes) {
    input.dims.push_back(std::isdigit(size[0]) != 0 ? network::Extent{std::stoi(size)}
                                                    : network::Extent{.symbol = size});
  }
  return name;
}

std::string ModelMaker::add(network::Data data) {
  return model.constants.emplace(concat("w", model.constants.size()), data).first->first;
}

std::string ModelMaker::weights(const Integers& dims, double spread, double middle) {
  int64_t count = 1;
  for (const int64_t extent : dims) count *= extent;
  std::vector<ir::Expr> values;
  for (int64_t i = 0; i < count; ++i)
    values.push_back(
        ir::make_float(Float(32), middle + spread * uniform(model.constants.size(), i)));
  return add(network::Data::of(Float(32), dims, values));
}

std::string ModelMaker::integers(const Integers& values) {
  std::vector<ir::Expr> elements;
  for (const int64_t value : values) elements.push_back(ir::make_int(Int(64), value));
  return add(network::Data::of(Int(64), {std::ssize(values)}, elements));
}

std::string ModelMaker::reals(const std::vector<double>& values) {
  std::vector<ir::Expr> elements;
  for (const double value : values) elements.push_back(ir::make_float(Float(32), value));
  return add(network::Data::of(Float(32), {std::ssize(values)}, elements));
}

std::string ModelMaker::node(const std::string& type, std::vector<std::string> inputs,
                             Attributes attributes) {
  const std::string name = concat(type, model.nodes.size());
  model.nodes.push_back({type, "", std::move(inputs), {name}, std::move(attributes)});
  return name;
}

std::string ModelMaker::conv(const std::string& x, int from, int to, int taps, int stride,
                             int groups) {
  const int64_t channels = from / groups;
  const double spread = std::sqrt(3.0 / static_cast<double>(channels * taps * taps));
  const std::string sum = node(
      "Conv", {x, weights({to, channels, taps, taps}, spread), weights({to}, 0.1)},
      {{"pads", {Integers(4, taps / 2)}}, {"strides", {{stride, stride}}}, {"group", {{groups}}}});
  return node("BatchNormalization", {sum, weights({to}, 0.3, 1), weights({to}, 0.2),
                                     weights({to}, 0.2), weights({to}, 0.5, 1)});
}

network::Model ModelMaker::finish(const std::string& output) {
  model.outputs.push_back(output);
  return model;
}

network::Model small_resnet() {
  ModelMaker m = with_image();
  std::string x = m.node("Relu", {m.conv("image", 3, 16, 5, 2)});
  x = m.node("MaxPool", {x},
             {{"kernel_shape", {{3, 3}}}, {"strides", {{2, 2}}}, {"pads", {{1, 1, 1, 1}}}});
  x = m.node("Relu", {m.node("Add", {m.conv(x, 16, 16, 3), x})});
  const std::string skip = m.conv(x, 16, 32, 1, 2);
  x = m.conv(m.node("Relu", {m.conv(x, 16, 16, 3, 2)}), 16, 32, 1);
  x = m.node("Flatten",
             {m.node("GlobalAveragePool", {m.node("Relu", {m.node("Add", {skip, x})})})});
  return m.finish(
      m.node("Gemm", {x, m.weights({10, 32}, 0.3), m.weights({10}, 0.1)}, {{"transB", {{1}}}}));
}

network::Model small_mobilenet() {
  ModelMaker m = with_image();
  const auto clip = [&](const std::string& x) {
    return m.node("Clip", {x, m.reals({0}), m.reals({6})});
  };
  std::string x = clip(m.conv(clip(m.conv("image", 3, 16, 3, 2)), 16, 16, 3, 2, 16));
  const std::string mean = m.node("ReduceMean", {x, m.integers({2, 3})});
  x = m.node("Mul", {x, m.node("HardSigmoid", {m.conv(mean, 16, 16, 1)})});
  x = m.node("GlobalMaxPool", {m.conv(x, 16, 24, 3, 1, 2)});
  // As PyTorch writes x.view(x.size(0), -1).
  const std::string batch = m.node("Gather", {m.node("Shape", {x}), m.integers({0})});
  x = m.node("Reshape", {x, m.node("Concat", {batch, m.integers({-1})}, {{"axis", {{0}}}})});
  return m.finish(m.node("Softmax", {m.node("MatMul", {x, m.weights({24, 7}, 0.3)})}));
}

network::Model small_unet() {
  ModelMaker m = with_image();
  const Attributes by_two{{"kernel_shape", {{2, 2}}}, {"strides", {{2, 2}}}};
  const std::string fine = m.node("Relu", {m.conv("image", 3, 8, 3)});
  const std::string coarse = m.node("Relu", {m.conv(m.node("MaxPool", {fine}, by_two), 8, 16, 3)});
  const std::string learned = m.node("ConvTranspose", {coarse, m.weights({16, 8, 4, 4}, 0.2)},
                                     {{"strides", {{2, 2}}}, {"pads", {{1, 1, 1, 1}}}});
  const std::string smooth =
      m.node("Resize", {coarse, "", m.reals({1, 1, 2, 2})}, {{"mode", {.text = "linear"}}});
  const std::string all = m.node("Concat", {fine, learned, smooth}, {{"axis", {{1}}}});
  return m.finish(m.node("Sigmoid", {m.conv(all, 32, 2, 3)}));
}

network::Model small_upscaler() {
  ModelMaker m = with_image();
  std::string x = m.node("Pad", {"image", m.integers({0, 0, 1, 1, 0, 0, 1, 1})},
                         {{"mode", {.text = "reflect"}}});
  x = m.node("PRelu",
             {m.node("Conv", {x, m.weights({16, 3, 3, 3}, 0.3)}), m.weights({16, 1, 1}, 0.2)});
  x = m.node("DepthToSpace", {m.conv(x, 16, 12, 3)},
             {{"blocksize", {{2}}}, {"mode", {.text = "CRD"}}});
  const std::string size = m.node("Shape", {x});
  return m.finish(m.node("Add", {x, m.node("Resize", {"image", "", "", size})}));
}

std::string serialize(const network::Model& model, const std::string& external_name,
                      std::string* external) {
  onnx::ModelProto proto;
  proto.add_opset_import()->set_version(model.opset);
  onnx::GraphProto& graph = *proto.mutable_graph();
  for (const network::Input& input : model.inputs) {
    onnx::ValueInfoProto& info = *graph.add_input();
    info.set_name(input.name);
    onnx::TypeProto::Tensor& tensor = *info.mutable_type()->mutable_tensor_type();
    tensor.set_elem_type(onnx::TensorProto::FLOAT);
    for (const network::Extent& extent : input.dims) {
      auto& dim = *tensor.mutable_shape()->add_dim();
      extent.value ? dim.set_dim_value(*extent.value) : dim.set_dim_param(extent.symbol);
    }
  }
  for (const std::string& output : model.outputs) graph.add_output()->set_name(output);
  for (const auto& [name, data] : model.constants) {
    onnx::TensorProto& tensor = *graph.add_initializer();
    tensor.set_name(name);
    tensor.set_data_type(data.type.is_float() ? onnx::TensorProto::FLOAT
                                              : onnx::TensorProto::INT64);
    for (const int64_t extent : data.dims) tensor.add_dims(extent);
    if (external == nullptr) {
      tensor.set_raw_data(*data.bytes);
      continue;
    }
    tensor.set_data_location(onnx::TensorProto::EXTERNAL);
    for (const auto& [key, value] :
         {std::pair("location", external_name), {"offset", concat(external->size())}}) {
      auto& entry = *tensor.add_external_data();
      entry.set_key(key);
      entry.set_value(value);
    }
    *external += *data.bytes;
  }
  for (const network::Node& source : model.nodes) {
    onnx::NodeProto& node = *graph.add_node();
    node.set_op_type(source.type);
    for (const std::string& name : source.inputs) node.add_input(name);
    for (const std::string& name : source.outputs) node.add_output(name);
    for (const auto& [name, value] : source.attributes) {
      onnx::AttributeProto& attribute = *node.add_attribute();
      attribute.set_name(name);
      attribute.set_s(value.text);
      for (const int64_t integer : value.integers) attribute.add_ints(integer);
    }
  }
  return proto.SerializeAsString();
}

std::string serialize_text(const std::string& text) {
  onnx::ModelProto proto;
  if (!google::protobuf::TextFormat::ParseFromString(text, &proto)) throw std::logic_error(text);
  return proto.SerializeAsString();
}

RawBuffer buffer_of(const network::Data& data) {
  RawBuffer buffer(data.type, std::vector<int>(data.dims.rbegin(), data.dims.rend()));
  if (!data.bytes->empty())
    std::memcpy(buffer.mutable_host(), data.bytes->data(), data.bytes->size());
  return buffer;
}

RawBuffer noise(const std::vector<int>& extents) {
  RawBuffer buffer(Float(32), extents);
  auto* values = static_cast<float*>(buffer.mutable_host());
  for (size_t i = 0; i < buffer.number_of_elements(); ++i)
    values[i] = static_cast<float>(uniform(99, i));
  return buffer;
}

std::vector<RawBuffer> run(const ir::Pipeline& pipeline, const std::vector<RawBuffer>& inputs,
                           const std::string& target) {
  const compile::Jit jit(pipeline, {}, Target(target));
  std::vector<CallArgument> arguments(inputs.begin(), inputs.end());
  arguments.resize(jit.parameters().size());
  std::vector<RawBuffer> outputs = jit.allocate_outputs(arguments);
  std::copy(outputs.begin(), outputs.end(), arguments.end() - std::ssize(outputs));
  // Later calls replay a graph, and must not see what earlier ones left in its temporaries.
  for (int call = 0; target == "cuda" && call < 2; ++call) {
    std::vector<CallArgument> blank = arguments;
    const RawBuffer zeros =
        inputs.empty() ? RawBuffer() : RawBuffer(inputs[0].type(), io::extents_of(inputs[0]));
    if (!inputs.empty()) blank[0] = zeros;
    jit.call(blank);
  }
  jit.call(arguments);
  return outputs;
}

double error_between(const RawBuffer& expected, const RawBuffer& actual) {
  if (io::describe(expected) != io::describe(actual)) return INFINITY;
  const auto* wanted = static_cast<const float*>(expected.host());
  const auto* got = static_cast<const float*>(actual.host());
  double largest = 0, error = 0;
  for (size_t i = 0; i < expected.number_of_elements(); ++i) {
    if (!std::isfinite(got[i])) return INFINITY;
    largest = std::max<double>(largest, std::abs(wanted[i]));
    error = std::max<double>(error, std::abs(wanted[i] - got[i]));
  }
  return error / largest;
}

}  // namespace bromide::testing
