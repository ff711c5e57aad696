#include <algorithm>
#include <charconv>

#include "call.h"
#include "io/arrays/npy.h"
#include "io/images/image.h"
#include "reference/array.h"
#include "support/text.h"

namespace bromide::cli {
namespace {

using Kind = ProgramParameter::Kind;

template <typename T>
std::optional<T> parsed(std::string_view text) {
  T value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return value;
}

std::optional<CallArgument> scalar_from(Type type, std::string_view text) {
  if (type.is_bool() && (text == "true" || text == "false")) return CallArgument(text == "true");
  if (text.starts_with('+')) text.remove_prefix(1);
  const int spare = 64 - type.bits();
  if (type.is_float()) {
    if (const auto value = parsed<double>(text)) return CallArgument(*value);
  } else if (type.is_int()) {
    const auto value = parsed<int64_t>(text);
    if (value && *value << spare >> spare == *value) return CallArgument(*value);
  } else {
    const auto value = parsed<uint64_t>(text);
    if (value && *value << spare >> spare == *value) return CallArgument(*value);
  }
  return std::nullopt;
}

void bind_param(Call& call, const std::string& text) {
  const size_t at = text.rfind('=');
  if (at == std::string::npos) throw UsageError(concat("-p takes NAME=VALUE, not '", text, "'."));
  const std::string name = text.substr(0, at), value = text.substr(at + 1);
  Argument* argument = call.find(Kind::Scalar, name);
  if (argument == nullptr) {
    throw UsageError(concat("there is no parameter '", name,
                            "'; the parameters are: ", call.names(Kind::Scalar), "."));
  }
  const auto scalar = scalar_from(argument->parameter.type, value);
  if (!scalar) {
    throw UsageError(concat("parameter '", name, "' is ", argument->parameter.type,
                            ", which cannot hold '", value, "'."));
  }
  argument->scalar = *scalar;
}

void bind_param_array(Argument& argument, const RawBuffer& array, const std::string& path) {
  std::optional<CallArgument> scalar;
  if (array.number_of_elements() == 1) {
    reference::Lane value{};
    reference::Array::reading("", array).load({}, &value, 1);
    scalar = scalar_from(argument.parameter.type, reference::to_text(array.type(), value));
  }
  if (!scalar) {
    throw FileError(concat("'", argument.parameter.name, "' in '", path, "' is ",
                           io::describe(array), ", but the parameter takes one value that fits ",
                           argument.parameter.type, "."));
  }
  argument.scalar = *scalar;
}

void bind_buffer(const Call& call, Argument& argument, const RawBuffer& buffer,
                 const std::string& path) {
  const ProgramParameter& input = argument.parameter;
  if (argument.buffer.defined())
    throw UsageError(concat("input '", input.name, "' is given twice."));
  if (buffer.type() != input.type || buffer.dimensions() != input.rank) {
    throw FileError(concat("input '", input.name, "' must be ", input.type, " with ", input.rank,
                           input.rank == 1 ? " dimension" : " dimensions", ", but '", path,
                           "' gives ", io::describe(buffer),
                           ". Convert the array, or change the declaration."));
  }
  call.bind(argument, buffer);
}

std::optional<int> declared_channels(const Call& call, const ProgramParameter& input) {
  if (input.rank < 3 || call.pipeline == nullptr) return std::nullopt;
  const auto channels = ir::as_int(call.pipeline->find_input(input.name)->dims[2].extent);
  return channels ? std::optional(static_cast<int>(*channels)) : std::nullopt;
}

RawBuffer pick(const std::vector<NamedArray>& arrays, const std::string& name,
               const std::string& path) {
  for (const NamedArray& array : arrays) {
    if (array.name == name || arrays.size() == 1) return array.buffer;
  }
  const auto quoted = [](const NamedArray& array) { return concat("'", array.name, "'"); };
  throw FileError(concat("'", path, "' has no array '", name,
                         "'. It has: ", arrays.empty() ? "none" : join(arrays, ", ", quoted), "."));
}

// The contents decide the format, so that a pipe or an oddly named file works too.
void bind_file(Call& call, Argument& argument, const std::string& path) {
  const ProgramParameter& input = argument.parameter;
  const MappedFile file(path);
  const io::Source source{path, file.bytes()};
  const std::string extension = io::extension_of(path);
  RawBuffer buffer;
  if (source.bytes.starts_with("\x93NUMPY") || extension == ".npy") {
    buffer = io::decode_npy(source);
  } else if (source.bytes.starts_with("PK") || extension == ".npz") {
    buffer = pick(io::decode_npz(source), input.name, path);
  } else {
    const RawBuffer image = io::decode_image(source);
    call.image_bits = std::max(call.image_bits, image.type().bits());
    // A network takes an image as a batch of one.
    const bool is_batch = input.rank == 4;
    buffer = io::fit_image(
        image, path,
        {input.name, input.type, is_batch ? 3 : input.rank, declared_channels(call, input)});
    if (is_batch) buffer = buffer.embedded(3, 0);
  }
  bind_buffer(call, argument, buffer, path);
}

// Inputs that were named on the command line keep what they were given.
void bind_archive(Call& call, const std::string& path) {
  const std::vector<NamedArray> arrays = load_arrays(path);
  bool is_used = false;
  for (const NamedArray& array : arrays) {
    if (Argument* input = call.find(Kind::Input, array.name)) {
      if (!input->buffer.defined()) bind_buffer(call, *input, array.buffer, path);
      is_used = true;
    } else if (Argument* param = call.find(Kind::Scalar, array.name)) {
      bind_param_array(*param, array.buffer, path);
      is_used = true;
    }
  }
  if (is_used || call.all(Kind::Input).empty()) return;
  Argument& first = *call.all(Kind::Input)[0];
  if (call.all(Kind::Input).size() > 1 && arrays.size() == 1) {
    throw FileError(concat("the array '", arrays[0].name, "' in '", path,
                           "' is named after none of the inputs (", call.names(Kind::Input),
                           "). Say which it is for: -i NAME=FILE."));
  }
  bind_buffer(call, first, pick(arrays, first.parameter.name, path), path);
}

Argument& next_unbound(Call& call, const std::string& path) {
  for (Argument* input : call.all(Kind::Input)) {
    if (!input->buffer.defined()) return *input;
  }
  throw UsageError(
      concat("no input is left for '", path, "'; the inputs are: ", call.names(Kind::Input), "."));
}

}  // namespace

void bind_inputs(Call& call, const Request& request) {
  std::vector<FileOption> options;
  for (const std::string& text : request.inputs) options.emplace_back(call, Kind::Input, text);
  for (const FileOption& option : options) {
    if (option.argument != nullptr) bind_file(call, *option.argument, option.path);
  }
  for (const FileOption& option : options) {
    if (option.argument == nullptr && option.is_archive()) bind_archive(call, option.path);
  }
  for (const FileOption& option : options) {
    if (option.argument == nullptr && !option.is_archive())
      bind_file(call, next_unbound(call, option.path), option.path);
  }
  for (const std::string& text : request.params) bind_param(call, text);
}

}  // namespace bromide::cli
