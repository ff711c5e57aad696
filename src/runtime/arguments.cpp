#include "runtime/arguments.h"

#include <bromide/error.h>

#include <cmath>

#include "runtime/jit.h"
#include "runtime/storage.h"
#include "support/text.h"

namespace bromide::rt {
namespace {

using Kind = CallArgument::Kind;

std::string describe(const ArgumentInfo& info) {
  const char* role = info.kind == ArgumentInfo::Kind::Input    ? "input"
                     : info.kind == ArgumentInfo::Kind::Output ? "output"
                                                               : "parameter";
  return concat("the ", role, " '", info.name, "'");
}

const RawBuffer& checked_buffer(const ArgumentInfo& info, const CallArgument& argument) {
  const RawBuffer* buffer = argument.buffer();
  const bool given = buffer != nullptr && buffer->defined();
  if (given && buffer->type() == info.type && buffer->dimensions() == info.rank) return *buffer;
  const auto extent = [](const Dimension& dimension) { return dimension.extent; };
  const std::string actual =
      given               ? concat(buffer->type(), "[", join(buffer->shape(), ", ", extent), "]")
      : buffer != nullptr ? "an undefined buffer"
      : argument.kind() == Kind::Default ? "nothing"
                                         : "a number";
  throw RuntimeError(concat(describe(info), " needs a buffer of ", info.type, " with ", info.rank,
                            info.rank == 1 ? " dimension" : " dimensions", ", but was given ",
                            actual));
}

int64_t checked_integer(const ArgumentInfo& info, const CallArgument& argument) {
  int64_t value = argument.integer();
  bool negative = argument.kind() == Kind::Signed && value < 0, whole = true;
  if (argument.kind() == Kind::Real) {
    const double real = argument.real();
    whole = real == std::trunc(real) && real >= -0x1p63 && real < 0x1p64;
    negative = real < 0;
    if (whole) {
      value =
          negative ? static_cast<int64_t>(real) : static_cast<int64_t>(static_cast<uint64_t>(real));
    }
  }
  const int value_bits = info.type.bits() - (info.type.is_int() ? 1 : 0);
  const auto magnitude = static_cast<uint64_t>(negative ? ~value : value);
  const bool fits = value_bits == 64 || magnitude >> value_bits == 0;
  if (whole && fits && (!negative || info.type.is_int())) return value;
  const std::string given = argument.kind() == Kind::Real ? concat(argument.real())
                            : negative                    ? concat(value)
                                                          : concat(static_cast<uint64_t>(value));
  throw RuntimeError(
      concat(describe(info), " is of type ", info.type, ", which cannot hold ", given));
}

int64_t checked_scalar(const ArgumentInfo& info, const CallArgument& argument) {
  if (argument.kind() == Kind::Default) {
    if (info.default_value) return *info.default_value;
    throw RuntimeError(concat(describe(info), " has no default, so it needs a value"));
  }
  if (argument.kind() == Kind::Buffer) {
    throw RuntimeError(concat(describe(info), " needs a number, but was given a buffer"));
  }
  if (!info.type.is_float()) return checked_integer(info, argument);
  const double value = argument.kind() == Kind::Real ? argument.real()
                       : argument.kind() == Kind::Signed
                           ? static_cast<double>(argument.integer())
                           : static_cast<double>(static_cast<uint64_t>(argument.integer()));
  return from_real(round_to(info.type, value));
}

void refuse_broadcast(const ArgumentInfo& info, const RawBuffer& output) {
  for (const Dimension& dimension : output.shape()) {
    if (dimension.stride != 0 || dimension.extent <= 1 || is_empty(output.shape())) continue;
    throw RuntimeError(concat(describe(info), " has a stride of 0, so its elements share memory"));
  }
}

}  // namespace

void CheckedArguments::assign(const std::vector<ArgumentInfo>& infos, CallArguments arguments,
                              Outputs outputs) {
  // Outputs that are ignored may also be left off the end.
  size_t needed = infos.size();
  while (outputs == Outputs::Ignored && needed > 0 &&
         infos[needed - 1].kind == ArgumentInfo::Kind::Output) {
    --needed;
  }
  if (arguments.size() < needed || arguments.size() > infos.size()) {
    const auto name = [](const ArgumentInfo& info) { return std::string_view(info.name); };
    throw RuntimeError(concat("the pipeline takes ", infos.size(), " arguments (",
                              join(infos, ", ", name), "), but was given ", arguments.size()));
  }
  values.resize(infos.size());
  buffers.assign(infos.size(), nullptr);
  housing.assign(infos.size(), Housing::Usual);
  in_place = false;
  for (size_t i = 0; i < infos.size(); ++i) {
    if (infos[i].kind == ArgumentInfo::Kind::Scalar) {
      values[i].scalar = checked_scalar(infos[i], arguments[i]);
    } else if (infos[i].kind == ArgumentInfo::Kind::Input || outputs != Outputs::Ignored) {
      buffers[i] = &checked_buffer(infos[i], arguments[i]);
    }
  }
  if (outputs != Outputs::Ignored) separate(infos, outputs == Outputs::Given);
  for (size_t i = 0; i < infos.size(); ++i) {
    values[i].shape = buffers[i] != nullptr ? Shape(buffers[i]->shape()) : Shape();
  }
}

void CheckedArguments::separate(const std::vector<ArgumentInfo>& infos, bool copies) {
  for (size_t out = 0; out < infos.size(); ++out) {
    if (infos[out].kind != ArgumentInfo::Kind::Output) continue;
    refuse_broadcast(infos[out], *buffers[out]);
    for (size_t i = 0; i < infos.size(); ++i) {
      if (i == out || buffers[i] == nullptr || !Storage::may_overlap(*buffers[i], *buffers[out])) {
        continue;
      }
      if (infos[i].kind == ArgumentInfo::Kind::Output) {
        throw RuntimeError(concat("the outputs '", infos[out].name, "' and '", infos[i].name,
                                  "' share memory; give each a buffer of its own"));
      }
      in_place = true;
      if (!copies) continue;
      copies_.push_back(std::make_unique<RawBuffer>(buffers[i]->copy(buffers[i]->storage_order())));
      buffers[i] = copies_.back().get();
    }
  }
}

std::vector<std::vector<Dimension>> output_regions(const std::vector<ArgumentInfo>& infos,
                                                   const OutputShapes& shapes,
                                                   CallArguments arguments,
                                                   const std::vector<int>& extents) {
  CheckedArguments checked;
  checked.assign(infos, arguments, CheckedArguments::Outputs::Ignored);
  std::vector<int64_t> slots(static_cast<size_t>(shapes.slots));
  evaluate(shapes.code, checked.values, slots);
  Shape first_input;
  for (size_t i = infos.size(); i-- > 0;) {
    if (checked.buffers[i] != nullptr) first_input = checked.buffers[i]->shape();
  }

  std::vector<std::vector<Dimension>> regions;
  for (size_t i = 0; i < infos.size(); ++i) {
    if (infos[i].kind != ArgumentInfo::Kind::Output) continue;
    std::vector<Dimension>& region = regions.emplace_back();
    for (size_t d = 0; d < static_cast<size_t>(infos[i].rank); ++d) {
      const bool known = i < shapes.arguments.size() && d < shapes.arguments[i].size();
      const OutputShapes::Dim dim = known ? shapes.arguments[i][d] : OutputShapes::Dim();
      if (dim.extent == kNoSlot && d >= extents.size() && d >= first_input.size()) {
        throw RuntimeError(concat("nothing gives the extent of dimension ", d, " of ",
                                  describe(infos[i]), "; pass the output's size"));
      }
      const int64_t min = dim.min != kNoSlot ? slots[dim.min] : 0;
      const int64_t extent = dim.extent != kNoSlot ? slots[dim.extent]
                             : d < extents.size()  ? extents[d]
                                                   : first_input[d].extent;
      if (extent < 0 || extent > INT32_MAX || min < INT32_MIN || min > INT32_MAX) {
        throw RuntimeError(concat("with these arguments, dimension ", d, " of ", describe(infos[i]),
                                  " would have the min ", min, " and the extent ", extent));
      }
      region.push_back({static_cast<int32_t>(min), static_cast<int32_t>(extent), 0});
    }
  }
  return regions;
}

std::vector<RawBuffer> allocate_outputs(const std::vector<ProgramParameter>& parameters,
                                        const std::vector<std::vector<Dimension>>& shapes) {
  std::vector<RawBuffer> outputs;
  for (const ProgramParameter& parameter : parameters) {
    if (parameter.kind != ProgramParameter::Kind::Output) continue;
    const std::vector<Dimension>& shape = shapes[outputs.size()];
    const auto bytes =
        static_cast<size_t>(byte_range(shape, strides_of(shape), parameter.type.bytes()).size());
    outputs.push_back(
        Storage::make_view(std::make_shared<Storage>(bytes), parameter.type, shape, 0));
    outputs.back().set_name(parameter.name);
  }
  return outputs;
}

}  // namespace bromide::rt
