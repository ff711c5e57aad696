#include "data.h"

#include <bromide/array_io.h>
#include <bromide/error.h>

#include <algorithm>
#include <bit>
#include <charconv>
#include <cstdlib>
#include <cstring>

#include "io/arrays/npy.h"
#include "support/hash.h"
#include "support/text.h"

namespace bromide::runner {
namespace {

using Kind = ProgramParameter::Kind;

bool is_archive(const std::string& path) { return io::extension_of(path) == ".npz"; }

/// Floats lie in [0, 1), and integers in [0, 128).
RawBuffer random_buffer(const ProgramParameter& parameter) {
  const Type type = parameter.type;
  if (static_cast<int>(parameter.estimated_extents.size()) != parameter.rank) {
    throw Error(concat("the input '", parameter.name, "' has no estimated size; give an --input"));
  }
  uint64_t values[128];
  for (uint64_t i = 0; i < 128; ++i) {
    const double real = static_cast<double>(i) / 128;
    values[i] = !type.is_float()    ? (type.is_bool() ? i % 2 : i)
                : type.bits() == 64 ? std::bit_cast<uint64_t>(real)
                : type.bits() == 32 ? std::bit_cast<uint32_t>(static_cast<float>(real))
                : type.is_bfloat()  ? bfloat16_t(real).to_bits()
                                    : float16_t(real).to_bits();
  }
  RawBuffer buffer(type, parameter.estimated_extents);
  char* next = static_cast<char*>(buffer.mutable_host());
  const uint64_t seed = hash_bytes(parameter.name);
  for (size_t i = 0, count = buffer.number_of_elements(); i < count; ++i, next += type.bytes()) {
    std::memcpy(next, &values[hash_combine(seed, i) % 128], type.bytes());
  }
  return buffer;
}

CallArgument only_element(const NamedArray& array) {
  const Type type = array.buffer.type();
  if (array.buffer.number_of_elements() != 1) {
    throw Error(concat("the parameter '", array.name, "' needs one number, but was given ",
                       io::describe(array.buffer)));
  }
  uint64_t bits = 0;
  std::memcpy(&bits, array.buffer.host(), type.bytes());
  const int unused = 64 - type.bits();
  if (type.is_int()) return static_cast<int64_t>(bits << unused) >> unused;
  if (!type.is_float()) return bits;
  if (type.bits() == 64) return std::bit_cast<double>(bits);
  if (type.bits() == 32) return std::bit_cast<float>(static_cast<uint32_t>(bits));
  return float16_t::make_from_bits(static_cast<uint16_t>(bits));
}

std::optional<CallArgument> parse_number(const std::string& text) {
  if (text == "true" || text == "false") return text == "true";
  const char* end = text.data() + text.size();
  const auto reads_as = [&](auto& number) {
    const auto result = std::from_chars(text.data(), end, number);
    return result.ec == std::errc() && result.ptr == end;
  };
  if (int64_t number = 0; reads_as(number)) return number;
  if (uint64_t number = 0; reads_as(number)) return number;
  char* stop = nullptr;
  const double real = std::strtod(text.c_str(), &stop);
  if (text.empty() || stop != end) return std::nullopt;
  return real;
}

}  // namespace

CallData::CallData(const Program& program, const Flags& flags)
    : parameters_(program.parameters()),
      buffers_(parameters_.size()),
      arguments_(parameters_.size()) {
  for (const std::string& flag : flags.outputs) plan_output(flag);
  for (const std::string& flag : flags.inputs) read_input(flag);
  for (const std::string& flag : flags.parameters) set_parameter(flag);
  for (size_t i = 0; i < parameters_.size(); ++i) {
    if (parameters_[i].kind != Kind::Scalar) arguments_[i] = buffers_[i];
    if (parameters_[i].kind != Kind::Input || buffers_[i].defined()) continue;
    if (!flags.inputs.empty()) {
      throw Error(concat("no file gives the input '", parameters_[i].name,
                         "'; add --input=", parameters_[i].name, "=FILE.npy"));
    }
    buffers_[i] = random_buffer(parameters_[i]);
  }

  const auto is_output = [](const ProgramParameter& p) { return p.kind == Kind::Output; };
  const auto first = std::find_if(parameters_.begin(), parameters_.end(), is_output);
  const bool estimated = flags.size.empty() && flags.inputs.empty() && first != parameters_.end();
  const std::vector<RawBuffer> outputs =
      program.allocate_outputs(arguments_, estimated ? first->estimated_extents : flags.size);
  for (size_t i = 0, next = 0; i < parameters_.size(); ++i) {
    if (is_output(parameters_[i])) buffers_[i] = outputs[next++];
  }
}

std::optional<size_t> CallData::find(std::string_view name, Kind kind) const {
  for (size_t i = 0; i < parameters_.size(); ++i) {
    if (parameters_[i].kind == kind && parameters_[i].name == name) return i;
  }
  return std::nullopt;
}

/// A path may hold '=' too, so the part before it is a name only if a parameter has it.
std::pair<std::optional<size_t>, std::string> CallData::split(const std::string& flag,
                                                              Kind kind) const {
  for (size_t cut = flag.find('='); cut != flag.npos; cut = flag.find('=', cut + 1)) {
    if (const auto index = find(flag.substr(0, cut), kind)) return {index, flag.substr(cut + 1)};
  }
  return {std::nullopt, flag};
}

void CallData::read_input(const std::string& flag) {
  auto [index, path] = split(flag, Kind::Input);
  if (!index && is_archive(path)) {
    for (const NamedArray& array : load_arrays(path)) {
      if (const auto input = find(array.name, Kind::Input)) buffers_[*input] = array.buffer;
      if (const auto scalar = find(array.name, Kind::Scalar)) {
        arguments_[*scalar] = only_element(array);
      }
    }
    return;
  }
  for (size_t i = 0; !index && i < parameters_.size(); ++i) {
    if (parameters_[i].kind == Kind::Input && !buffers_[i].defined()) index = i;
  }
  if (!index) throw UsageError(concat("the pipeline has no input left for '", path, "'"));
  buffers_[*index] = load_array(path);
}

void CallData::set_parameter(const std::string& flag) {
  const auto [index, text] = split(flag, Kind::Scalar);
  if (!index) {
    throw UsageError(concat("--param=", flag, " names no parameter; --dump-meta lists them"));
  }
  const std::optional<CallArgument> number = parse_number(text);
  if (!number) throw UsageError(concat("--param=", flag, " does not end in a number"));
  arguments_[*index] = *number;
}

void CallData::plan_output(const std::string& flag) {
  auto [index, path] = split(flag, Kind::Output);
  if (!is_archive(path) && io::extension_of(path) != ".npy") {
    throw UsageError(concat("the output '", path, "' must end in .npy or .npz"));
  }
  for (size_t i = 0; !index && !is_archive(path) && i < parameters_.size(); ++i) {
    const auto takes_it = [i](const OutputFile& file) { return file.parameter == i; };
    if (parameters_[i].kind == Kind::Output &&
        std::none_of(files_.begin(), files_.end(), takes_it)) {
      index = i;
    }
  }
  if (!index && !is_archive(path)) {
    throw UsageError(concat("the pipeline has no output left for '", path, "'"));
  }
  files_.push_back({path, index});
}

void CallData::lend_buffers() {
  for (RawBuffer& buffer : buffers_) {
    if (!buffer.defined()) continue;
    buffer.device_free();
    buffer = RawBuffer(buffer.type(), buffer.mutable_host(), buffer.shape(),
                       std::make_shared<RawBuffer>(buffer));
  }
}

void CallData::fetch() const {
  for (const RawBuffer& buffer : buffers_) buffer.copy_to_host();
}

void CallData::save() const {
  FileTransaction transaction;
  for (const OutputFile& file : files_) {
    std::vector<NamedArray> arrays;
    for (size_t i = 0; i < parameters_.size(); ++i) {
      if (parameters_[i].kind == Kind::Output && file.parameter.value_or(i) == i) {
        arrays.push_back({parameters_[i].name, buffers_[i]});
      }
    }
    if (is_archive(file.path)) {
      io::write_npz(transaction, file.path, arrays);
    } else {
      io::write_npy(transaction, file.path, arrays[0].buffer);
    }
  }
  transaction.commit();
}

}  // namespace bromide::runner
