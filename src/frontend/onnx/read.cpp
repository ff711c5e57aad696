// From protobuf to a Model. The library's classes only parse, and opsets newer than the library
// have the same messages, so its checker and its schemas are not used.
#include "frontend/onnx/model.h"
#include "frontend/rules/messages.h"
#include "support/files.h"

#ifdef BROMIDE_HAS_ONNX
#include <onnx/onnx_pb.h>

#include <charconv>
#include <cstring>
#include <filesystem>
#endif

namespace bromide::network {

using rules::fail;
using rules::quote;

#ifdef BROMIDE_HAS_ONNX

namespace {

namespace proto = ::ONNX_NAMESPACE;

constexpr size_t kMaxNodes = 200000;
constexpr int kMaxFunctionDepth = 32;

void parse_message(std::string_view bytes, google::protobuf::MessageLite& message) {
  if (bytes.starts_with("version https://git-lfs"))
    fail("this is a Git LFS pointer. Fetch the file itself with `git lfs pull`.");
  if (bytes.size() > INT32_MAX)
    fail("a model of 2 GiB or more must keep its weights as external data. Export it that way.");
  if (!message.ParseFromArray(bytes.data(), static_cast<int>(bytes.size())))
    fail("this is not ONNX, or it is cut short or damaged. Export or download it again.");
}

bool is_standard(const std::string& domain) { return domain.empty() || domain == "ai.onnx"; }

std::string full_name(const std::string& domain, const std::string& name) {
  return is_standard(domain) ? name : concat(domain, '.', name);
}

class TensorReader {
 public:
  explicit TensorReader(std::optional<std::string> folder) : folder_(std::move(folder)) {}

  // Takes the message's bytes, which may be most of the model.
  Data take(proto::TensorProto& tensor) {
    try {
      Data data{type_from_code(tensor.data_type()), {tensor.dims().begin(), tensor.dims().end()}};
      if (data.dims.size() > kMaxTensorRank) fail("it has more than ", kMaxTensorRank, " axes.");
      int64_t count = 1, nonzero = 1;
      for (const int64_t extent : data.dims) {
        if (extent < 0 || extent > kMaxElements / nonzero) fail("its shape is impossible.");
        nonzero *= std::max<int64_t>(extent, 1);
        count *= extent;
      }
      const auto size = static_cast<size_t>(count * data.type.bytes());
      std::string bytes = tensor.data_location() == proto::TensorProto::EXTERNAL
                              ? external_bytes(tensor, size)
                          : tensor.has_raw_data() ? std::move(*tensor.mutable_raw_data())
                                                  : listed_bytes(tensor, data.type);
      if (bytes.size() != size)
        fail("its shape needs ", size, " bytes, but it has ", bytes.size(), ".");
      if (data.type.is_bool()) {
        for (char& byte : bytes) byte = static_cast<char>(byte != 0);
      }
      data.bytes = std::make_shared<const std::string>(std::move(bytes));
      return data;
    } catch (const Error& error) {
      fail("the tensor ", quote(tensor.name()), ": ", error.what());
    }
  }

 private:
  static std::string listed_bytes(const proto::TensorProto& tensor, Type type) {
    std::string bytes;
    const auto append = [&](const auto& values) {
      for (const auto& value : values)
        bytes.append(reinterpret_cast<const char*>(&value), type.bytes());
    };
    if (type == Float(32)) {
      append(tensor.float_data());
    } else if (type == Float(64)) {
      append(tensor.double_data());
    } else if (type == Int(64)) {
      append(tensor.int64_data());
    } else if (type == UInt(32) || type == UInt(64)) {
      append(tensor.uint64_data());
    } else {
      append(tensor.int32_data());
    }
    return bytes;
  }

  static size_t byte_count(const std::string& text) {
    size_t value = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
    if (error != std::errc() || end != text.data() + text.size())
      fail(quote(text), " is not a number of bytes.");
    return value;
  }

  std::string external_bytes(const proto::TensorProto& tensor, size_t length) {
    std::string location;
    size_t offset = 0;
    for (const auto& entry : tensor.external_data()) {
      if (entry.key() == "location") location = entry.value();
      if (entry.key() == "offset") offset = byte_count(entry.value());
      if (entry.key() == "length") length = byte_count(entry.value());
    }
    const std::string_view bytes = file(location).bytes();
    if (offset > bytes.size() || length > bytes.size() - offset) {
      fail(quote(location), " has ", bytes.size(), " bytes, too few for ", length, " at offset ",
           offset, ". Copy it again.");
    }
    return std::string(bytes.substr(offset, length));
  }

  const MappedFile& file(const std::string& location) {
    if (const auto known = files_.find(location); known != files_.end()) return known->second;
    if (!folder_) fail("its data is external, so the model must be read from a file.");
    const auto refuse = [&] {
      fail("its data is in ", quote(location),
           ", which lies outside the model's folder. Keep weights beside the model or below it.");
    };
    if (location.starts_with('/') || concat("/", location, "/").find("/../") != std::string::npos ||
        location.find('\0') != std::string::npos) {
      refuse();
    }
    const std::string path = real_path(join_path(*folder_, location));
    std::error_code ignored;
    if (!std::filesystem::is_regular_file(path, ignored))
      fail("its data is in ", quote(location), ", and there is no such file beside the model.");
    // A link may lead anywhere.
    const std::string folder = real_path(*folder_);
    if (!path.starts_with(folder == "/" ? folder : folder + "/")) refuse();
    return files_.try_emplace(location, path).first->second;
  }

  std::optional<std::string> folder_;
  std::map<std::string, MappedFile> files_;
};

class ModelReader {
 public:
  ModelReader(proto::ModelProto& source, const std::optional<std::string>& folder)
      : source_(source), tensors_(folder) {}

  Model run() {
    if (!source_.has_graph()) fail("this is not an ONNX model: it has no graph.");
    read_opset();
    proto::GraphProto& graph = *source_.mutable_graph();
    if (graph.sparse_initializer_size() > 0)
      fail("sparse weights are not supported. Export them as dense tensors.");
    for (proto::TensorProto& tensor : *graph.mutable_initializer()) {
      if (!model_.constants.emplace(tensor.name(), tensors_.take(tensor)).second)
        fail("two weights are called ", quote(tensor.name()), ".");
    }
    for (const proto::ValueInfoProto& input : graph.input()) {
      if (!model_.constants.contains(input.name())) model_.inputs.push_back(read_input(input));
    }
    for (const proto::ValueInfoProto& output : graph.output())
      model_.outputs.push_back(output.name());
    for (proto::FunctionProto& function : *source_.mutable_functions())
      functions_[full_name(function.domain(), function.name())] = &function;
    for (proto::NodeProto& node : *graph.mutable_node()) add(read_node(node), 0);
    return std::move(model_);
  }

 private:
  void read_opset() {
    for (const proto::OperatorSetIdProto& opset : source_.opset_import()) {
      if (is_standard(opset.domain()))
        model_.opset = static_cast<int>(std::clamp<int64_t>(opset.version(), 0, INT32_MAX));
    }
  }

  static Input read_input(const proto::ValueInfoProto& info) {
    const proto::TypeProto::Tensor& tensor = info.type().tensor_type();
    if (!tensor.has_shape() || tensor.shape().dim_size() > kMaxTensorRank) {
      fail("the input ", quote(info.name()), " must be a tensor with a shape of up to ",
           kMaxTensorRank, " axes. Their sizes may be names.");
    }
    Input input{info.name(), type_from_code(tensor.elem_type())};
    for (const proto::TensorShapeProto::Dimension& dim : tensor.shape().dim()) {
      Extent& extent = input.dims.emplace_back(Extent{.symbol = dim.dim_param()});
      // Some exporters write -1 for a size that is open.
      if (dim.has_dim_value() && dim.dim_value() >= 0) extent.value = dim.dim_value();
      if (extent.value > kMaxElements) fail("the input ", quote(info.name()), " is too large.");
    }
    return input;
  }

  Attribute read_attribute(proto::AttributeProto& source) {
    Attribute attribute{{source.ints().begin(), source.ints().end()},
                        {source.floats().begin(), source.floats().end()},
                        source.s()};
    if (source.has_i()) attribute.integers = {source.i()};
    if (source.has_f()) attribute.reals = {source.f()};
    // A writer may leave out a value of zero.
    if (source.type() == proto::AttributeProto::INT) attribute.integers = {source.i()};
    if (source.type() == proto::AttributeProto::FLOAT) attribute.reals = {source.f()};
    if (source.has_t()) {
      // A function's body is read again at each call.
      const auto [entry, is_new] = taken_.try_emplace(&source);
      if (is_new) entry->second = tensors_.take(*source.mutable_t());
      attribute.tensor = entry->second;
    }
    return attribute;
  }

  Node read_node(proto::NodeProto& source, const Node* caller = nullptr) {
    Node node{full_name(source.domain(), source.op_type()),
              source.name(),
              {source.input().begin(), source.input().end()},
              {source.output().begin(), source.output().end()}};
    for (proto::AttributeProto& attribute : *source.mutable_attribute()) {
      if (attribute.ref_attr_name().empty()) {
        node.attributes[attribute.name()] = read_attribute(attribute);
      } else if (caller != nullptr && caller->attributes.contains(attribute.ref_attr_name())) {
        node.attributes[attribute.name()] = caller->attributes.at(attribute.ref_attr_name());
      } else if (caller != nullptr && has_newer_fields(*functions_.at(caller->type))) {
        fail("the function ", quote(caller->type), " has a default for ",
             quote(attribute.ref_attr_name()), ". Write functions out with onnx.inliner first.");
      }
    }
    return node;
  }

  // Defaults of attributes came after the oldest library that is supported.
  static bool has_newer_fields(const proto::FunctionProto& function) {
    proto::FunctionProto known = function;
    known.DiscardUnknownFields();
    return known.ByteSizeLong() != function.ByteSizeLong() ||
           function.GetDescriptor()->FindFieldByName("attribute_proto") != nullptr;
  }

  void add(Node call, int depth) {
    if (++nodes_seen_ > kMaxNodes) fail("the model has more than ", kMaxNodes, " nodes.");
    const auto found = functions_.find(call.type);
    if (found == functions_.end()) return model_.nodes.push_back(std::move(call));
    if (depth == kMaxFunctionDepth) fail("the function ", quote(call.type), " calls itself.");
    proto::FunctionProto& function = *found->second;
    std::map<std::string, std::string> outer{{"", ""}};
    for (int i = 0; i < function.input_size(); ++i)
      outer[function.input(i)] = i < std::ssize(call.inputs) ? call.inputs[i] : "";
    for (int i = 0; i < std::min<int64_t>(function.output_size(), std::ssize(call.outputs)); ++i) {
      if (!call.outputs[i].empty()) outer[function.output(i)] = call.outputs[i];
    }
    const std::string prefix = concat(function.name(), '#', nodes_seen_, '/');
    for (proto::NodeProto& source : *function.mutable_node()) {
      Node node = read_node(source, &call);
      for (std::vector<std::string>* names : {&node.inputs, &node.outputs}) {
        for (std::string& name : *names) name = outer.contains(name) ? outer[name] : prefix + name;
      }
      add(std::move(node), depth + 1);
    }
  }

  proto::ModelProto& source_;
  TensorReader tensors_;
  std::map<std::string, proto::FunctionProto*> functions_;
  std::map<const proto::AttributeProto*, Data> taken_;
  size_t nodes_seen_ = 0;
  Model model_;
};

}  // namespace

bool can_read_models() { return true; }

Model parse_model(std::string_view bytes, const std::optional<std::string>& folder) try {
  proto::ModelProto source;
  parse_message(bytes, source);
  return ModelReader(source, folder).run();
} catch (const CompileError& error) {
  throw FileError(error.what());
}

Data parse_tensor(std::string_view bytes) try {
  proto::TensorProto source;
  parse_message(bytes, source);
  return TensorReader(std::nullopt).take(source);
} catch (const CompileError& error) {
  throw FileError(error.what());
}

#else

namespace {

[[noreturn]] void refuse() {
  throw FileError(
      "this Bromide was built without ONNX. Install libonnx-dev and libprotobuf-dev, and build it "
      "again.");
}

}  // namespace

bool can_read_models() { return false; }
Model parse_model(std::string_view, const std::optional<std::string>&) { refuse(); }
Data parse_tensor(std::string_view) { refuse(); }

#endif

Model read_model(const std::string& path) {
  const MappedFile file(path);
  try {
    return parse_model(file.bytes(), folder_of(path));
  } catch (const FileError& error) {
    throw FileError(concat(path, ": ", error.what()));
  }
}

}  // namespace bromide::network
