#include <bromide/error.h>

#include <cstring>

#include "bundle_file_generated.h"
#include "runtime/bundle_file.h"
#include "runtime/bundle_file_header.h"
#include "support/hash.h"
#include "support/text.h"

namespace bromide::rt {
namespace {

using flatbuffers::Offset;

template <typename Enum>
uint8_t byte_of(Enum value) {
  return static_cast<uint8_t>(value);
}

stored::Type flat(Type type) {
  return {type.code(), static_cast<uint8_t>(type.bits()), static_cast<uint16_t>(type.lanes())};
}
stored::Instruction flat(const Instruction& i) {
  return {i.literal,        i.result, i.a, i.b, i.c, flat(i.type), flat(i.operand_type),
          byte_of(i.opcode)};
}
stored::KernelArg flat(const KernelArg& arg) {
  return {arg.buffer.index, arg.value, byte_of(arg.kind), byte_of(arg.buffer.kind)};
}
stored::OutputDim flat(const OutputShapes::Dim& dim) { return {dim.min, dim.extent}; }

/// Children are written in statements of their own: the order in which a call's arguments are
/// evaluated differs between compilers, and would show in the file.
class Writer {
 public:
  std::string file_of(const Bundle& bundle) {
    out_.Finish(write(bundle));
    const std::string_view metadata(reinterpret_cast<const char*>(out_.GetBufferPointer()),
                                    out_.GetSize());
    const uint64_t area = align_in_bundle(sizeof(BundleHeader) + metadata.size());
    const BundleHeader header{.version = kBundleFormatVersion,
                              .metadata_bytes = static_cast<uint32_t>(metadata.size()),
                              .file_bytes = area + area_bytes_,
                              .metadata_checksum = hash_bytes(metadata)};
    std::string file(static_cast<size_t>(header.file_bytes), '\0');
    std::memcpy(file.data(), &header, sizeof header);
    metadata.copy(file.data() + sizeof header, metadata.size());
    for (const Part& part : parts_) {
      part.bytes.copy(file.data() + area + part.span.offset(), part.bytes.size());
    }
    return file;
  }

 private:
  struct Part {
    std::string_view bytes;
    stored::Span span;
  };

  /// Equal bytes are stored once, such as the source of a unit that two targets share.
  stored::Span place(const Blob& blob) {
    const std::optional<std::string_view> bytes = blob.intact();
    if (!bytes) throw FileError("cannot save a bundle whose code or constants are damaged");
    const uint64_t checksum = Blob::checksum_of(*bytes);
    for (const Part& part : parts_) {
      if (part.span.checksum() == checksum && part.bytes == *bytes) return part.span;
    }
    const uint64_t offset = align_in_bundle(area_bytes_);
    area_bytes_ = offset + bytes->size() + 1;
    parts_.push_back({*bytes, {offset, bytes->size(), checksum}});
    return parts_.back().span;
  }

  Offset<flatbuffers::String> write(const std::string& text) { return out_.CreateString(text); }

  template <typename T>
  Offset<flatbuffers::Vector<T>> numbers(const std::vector<T>& items) {
    return items.empty() ? 0 : out_.CreateVector(items);
  }

  template <typename Stored, typename T>
  Offset<flatbuffers::Vector<const Stored*>> structs(const std::vector<T>& items) {
    if (items.empty()) return 0;
    Stored* place = nullptr;
    const auto vector = out_.CreateUninitializedVectorOfStructs(items.size(), &place);
    for (const T& item : items) *place++ = flat(item);
    return vector;
  }

  template <typename Stored, typename T>
  Offset<flatbuffers::Vector<Offset<Stored>>> tables(const std::vector<T>& items) {
    if (items.empty()) return 0;
    std::vector<Offset<void>> offsets;
    for (const T& item : items) offsets.push_back(write(item).Union());
    return out_.CreateVector(offsets).o;
  }

  Offset<stored::Layout> write(const Layout& layout) {
    return stored::CreateLayout(out_, numbers(layout.order), layout.packed, layout.alignment);
  }

  Offset<stored::Kernel> write(const KernelInfo& kernel) {
    const auto symbol = write(kernel.symbol);
    const auto texture_symbol = kernel.textures == 0 ? 0 : write(kernel.texture_symbol);
    return stored::CreateKernel(out_, symbol, write(kernel.label), byte_of(kernel.place),
                                kernel.threads, kernel.uses_shared, kernel.unit, kernel.lane,
                                kernel.runs_in_parts, kernel.textures, texture_symbol,
                                kernel.texture_unit);
  }

  Offset<stored::Step> write(const Step& step) {
    const auto code = structs<stored::Instruction>(step.code);
    const auto message = tables<flatbuffers::String>(step.message);
    const auto details = numbers(step.details);
    const auto reals =
        numbers(std::vector<uint8_t>(step.real_details.begin(), step.real_details.end()));
    const auto args = structs<stored::KernelArg>(step.args);
    const auto body = tables<stored::Step>(step.body);
    const auto otherwise = tables<stored::Step>(step.otherwise);
    return stored::CreateStep(out_, byte_of(step.kind), step.index, step.value, code, message,
                              details, reals, step.grid[0], step.grid[1], step.grid[2],
                              step.shared_bytes, args, body, otherwise, step.ring, step.lead);
  }

  Offset<stored::Plan> write(const Plan& plan) {
    const auto layouts = tables<stored::Layout>(plan.layouts);
    const auto kernels = tables<stored::Kernel>(plan.kernels);
    const auto steps = tables<stored::Step>(plan.steps);
    const auto cuts = numbers(plan.cuts);
    return stored::CreatePlan(out_, layouts, kernels, plan.slots, plan.temporaries, steps, cuts,
                              plan.why_whole.empty() ? 0 : write(plan.why_whole),
                              plan.is_conservative);
  }

  Offset<stored::Code> write(const Code& code) {
    const stored::Span span = place(code.bytes);
    return stored::CreateCode(out_, byte_of(code.kind), write(code.built_for), &span);
  }

  Offset<stored::Unit> write(const Unit& unit) {
    return stored::CreateUnit(out_, byte_of(unit.backend), unit.strict_float,
                              tables<stored::Code>(unit.codes));
  }

  Offset<stored::Target> write(const BundleTarget& target) {
    const auto name = write(target.target);
    const auto units = tables<stored::Unit>(target.units);
    const auto plans = tables<stored::Plan>(target.plans);
    return stored::CreateTarget(out_, name, byte_of(target.backend), units, plans);
  }

  Offset<stored::Argument> write(const ArgumentInfo& argument) {
    const auto name = write(argument.name);
    const stored::Type type = flat(argument.type);
    return stored::CreateArgument(out_, name, byte_of(argument.kind), &type, argument.rank,
                                  argument.default_value.has_value(),
                                  argument.default_value.value_or(0),
                                  numbers(argument.estimated_extents));
  }

  Offset<stored::OutputShape> write(const std::vector<OutputShapes::Dim>& dims) {
    return stored::CreateOutputShape(out_, structs<stored::OutputDim>(dims));
  }

  Offset<stored::Constant> write(const ConstantData& constant) {
    const stored::Span span = place(constant.bytes);
    return stored::CreateConstant(out_, write(constant.name), &span);
  }

  Offset<stored::Bundle> write(const Bundle& bundle) {
    const auto name = write(bundle.name);
    const auto digest = write(bundle.pipeline_digest);
    const auto arguments = tables<stored::Argument>(bundle.arguments);
    const auto shape_code = structs<stored::Instruction>(bundle.output_shapes.code);
    const auto shapes = tables<stored::OutputShape>(bundle.output_shapes.arguments);
    const auto constants = tables<stored::Constant>(bundle.constants);
    const auto targets = tables<stored::Target>(bundle.targets);
    return stored::CreateBundle(out_, name, digest, arguments, bundle.output_shapes.slots,
                                shape_code, shapes, constants, targets);
  }

  flatbuffers::FlatBufferBuilder out_;
  std::vector<Part> parts_;
  uint64_t area_bytes_ = 0;
};

}  // namespace

std::string encode_bundle(const Bundle& bundle) { return Writer().file_of(bundle); }

}  // namespace bromide::rt
