// Small models for tests, and running them.
#pragma once

#include <bromide/raw_buffer.h>

#include "frontend/onnx/import.h"

namespace bromide::testing {

using Integers = std::vector<int64_t>;
using Attributes = std::map<std::string, network::Attribute, std::less<>>;

class ModelMaker {
 public:
  network::Model model{.opset = 21};

  /// A size that is no number is symbolic.
  std::string input(const std::string& name, const std::vector<std::string>& sizes);
  /// Seeded, and spread evenly about `middle`.
  std::string weights(const Integers& dims, double spread, double middle = 0);
  std::string integers(const Integers& values);
  std::string reals(const std::vector<double>& values);
  std::string node(const std::string& type, std::vector<std::string> inputs,
                   Attributes attributes = {});
  /// Padded to keep the size, and followed by a BatchNormalization.
  std::string conv(const std::string& x, int from, int to, int taps, int stride = 1,
                   int groups = 1);
  network::Model finish(const std::string& output);

 private:
  std::string add(network::Data data);
};

/// Each reads "image", of [batch, 3, height, width].
network::Model small_resnet();
network::Model small_mobilenet();
network::Model small_unet();
network::Model small_upscaler();

/// As an .onnx file holds it. With a name, the weights are appended to `external` instead.
std::string serialize(const network::Model& model, const std::string& external_name = "",
                      std::string* external = nullptr);
/// From protobuf's text form of a ModelProto.
std::string serialize_text(const std::string& text);

RawBuffer buffer_of(const network::Data& data);
RawBuffer noise(const std::vector<int>& extents);
std::vector<RawBuffer> run(const ir::Pipeline& pipeline, const std::vector<RawBuffer>& inputs,
                           const std::string& target = "reference");
/// The largest difference, as a part of the largest expected value. Infinite if the shapes differ.
double error_between(const RawBuffer& expected, const RawBuffer& actual);

}  // namespace bromide::testing
