#include <bromide/error.h>

#include <cstring>

#include "bundle_file_generated.h"
#include "runtime/bundle_file.h"
#include "runtime/bundle_file_header.h"
#include "support/files.h"
#include "support/hash.h"
#include "support/text.h"

namespace bromide::rt {
namespace {

[[noreturn]] void damaged(std::string_view reason) {
  throw Error(concat("is damaged: ", reason, ". Compile or copy it again"));
}

/// Copies verified metadata into a Bundle.
class Reader {
 public:
  Reader(std::string_view area, std::shared_ptr<const void> owner, size_t metadata_bytes)
      : area_(area), owner_(std::move(owner)), budget_(metadata_bytes) {}

  void read(const stored::Bundle& from, Bundle& to) {
    to.name = text(from.name());
    to.pipeline_digest = text(from.pipeline_digest());
    read_all(from.arguments(), to.arguments);
    to.output_shapes.slots = from.shape_slots();
    read_all(from.shape_code(), to.output_shapes.code);
    read_all(from.shapes(), to.output_shapes.arguments);
    read_all(from.constants(), to.constants);
    read_all(from.targets(), to.targets);
  }

 private:
  /// FlatBuffers lets many tables point at one child, so a small file could unfold without end.
  void spend(size_t items) {
    if (items > budget_) damaged("its metadata repeats itself");
    budget_ -= items;
  }

  std::string text(const flatbuffers::String* from) {
    if (from == nullptr) return {};
    spend(from->size());
    return from->str();
  }

  Blob blob(const stored::Span& span) {
    if (span.offset() >= area_.size() || span.size() >= area_.size() - span.offset() ||
        span.offset() % kBundleAlignment != 0) {
      damaged("it names bytes beyond its end");
    }
    return {owner_,
            area_.substr(static_cast<size_t>(span.offset()), static_cast<size_t>(span.size())),
            span.checksum()};
  }

  template <typename Stored, typename T>
  void read_all(const flatbuffers::Vector<Stored>* from, std::vector<T>& to) {
    if (from == nullptr) return;
    if constexpr (std::is_pointer_v<Stored>) {
      // The FlatBuffers verifier checks the alignment of a vector's length, not of its structs.
      if (reinterpret_cast<uintptr_t>(from->Data()) % alignof(std::remove_pointer_t<Stored>) != 0) {
        damaged("its metadata is misaligned");
      }
    }
    spend(from->size());
    to = std::vector<T>(from->size());
    for (flatbuffers::uoffset_t i = 0; i < from->size(); ++i) {
      if constexpr (std::is_arithmetic_v<Stored>) {
        to[i] = from->Get(i);
      } else {
        read(*from->Get(i), to[i]);
      }
    }
  }

  static Type type(const stored::Type& from) {
    return {static_cast<Type::Code>(from.code()), from.bits(), from.lanes()};
  }

  void read(const flatbuffers::String& from, std::string& to) { to = text(&from); }

  static void read(const stored::Instruction& from, Instruction& to) {
    to = {.opcode = static_cast<Opcode>(from.opcode()),
          .type = type(from.type()),
          .operand_type = type(from.operand_type()),
          .result = from.result(),
          .a = from.a(),
          .b = from.b(),
          .c = from.c(),
          .literal = from.literal()};
  }

  static void read(const stored::KernelArg& from, KernelArg& to) {
    to.kind = static_cast<KernelArg::Kind>(from.kind());
    to.buffer = {static_cast<BufferRef::Kind>(from.buffer_kind()), from.buffer_index()};
    to.value = from.value();
  }

  static void read(const stored::OutputDim& from, OutputShapes::Dim& to) {
    to = {from.min(), from.extent()};
  }

  void read(const stored::OutputShape& from, std::vector<OutputShapes::Dim>& to) {
    read_all(from.dims(), to);
  }

  void read(const stored::Layout& from, Layout& to) {
    read_all(from.order(), to.order);
    to.packed = from.packed();
    to.alignment = from.alignment();
  }

  void read(const stored::Kernel& from, KernelInfo& to) {
    to.symbol = text(from.symbol());
    to.label = text(from.label());
    to.place = static_cast<Place>(from.place());
    to.threads = from.threads();
    to.uses_shared = from.uses_shared();
    to.unit = from.unit();
    to.lane = from.lane();
    to.runs_in_parts = from.runs_in_parts();
    to.textures = from.textures();
    to.texture_symbol = text(from.texture_symbol());
    to.texture_unit = from.texture_unit();
  }

  void read(const stored::Step& from, Step& to) {
    to.kind = static_cast<Step::Kind>(from.kind());
    to.index = from.index();
    to.value = from.value();
    read_all(from.code(), to.code);
    read_all(from.message(), to.message);
    read_all(from.details(), to.details);
    read_all(from.real_details(), to.real_details);
    to.grid[0] = from.grid_x();
    to.grid[1] = from.grid_y();
    to.grid[2] = from.grid_z();
    to.shared_bytes = from.shared_bytes();
    read_all(from.args(), to.args);
    read_all(from.body(), to.body);
    read_all(from.otherwise(), to.otherwise);
    to.ring = from.ring();
    to.lead = from.lead();
  }

  void read(const stored::Plan& from, Plan& to) {
    read_all(from.layouts(), to.layouts);
    read_all(from.kernels(), to.kernels);
    to.slots = from.slots();
    to.temporaries = from.temporaries();
    read_all(from.steps(), to.steps);
    read_all(from.cuts(), to.cuts);
    to.why_whole = text(from.why_whole());
    to.is_conservative = from.is_conservative();
  }

  void read(const stored::Code& from, Code& to) {
    to.kind = static_cast<Code::Kind>(from.kind());
    to.built_for = text(from.built_for());
    to.bytes = blob(*from.bytes());
  }

  void read(const stored::Unit& from, Unit& to) {
    to.backend = static_cast<Backend>(from.backend());
    to.strict_float = from.strict_float();
    read_all(from.codes(), to.codes);
  }

  void read(const stored::Target& from, BundleTarget& to) {
    to.target = text(from.target());
    to.backend = static_cast<Backend>(from.backend());
    read_all(from.units(), to.units);
    read_all(from.plans(), to.plans);
  }

  void read(const stored::Argument& from, ArgumentInfo& to) {
    to.name = text(from.name());
    to.kind = static_cast<ArgumentInfo::Kind>(from.kind());
    to.type = type(*from.type());
    to.rank = from.rank();
    if (from.has_default()) to.default_value = from.default_value();
    read_all(from.estimated_extents(), to.estimated_extents);
  }

  void read(const stored::Constant& from, ConstantData& to) {
    to.name = text(from.name());
    to.bytes = blob(*from.bytes());
  }

  std::string_view area_;
  std::shared_ptr<const void> owner_;
  size_t budget_;
};

BundleHeader checked_header(std::string_view bytes) {
  BundleHeader header;
  const std::string_view magic(header.magic, sizeof header.magic);
  if (bytes.empty()) throw Error("is empty");
  if (!magic.starts_with(bytes.substr(0, magic.size()))) {
    throw Error("is not a Bromide bundle. `bromide compile` makes one");
  }
  if (bytes.size() < sizeof header) throw Error("is cut short, within its header");
  std::memcpy(&header, bytes.data(), sizeof header);
  if (header.version > kBundleFormatVersion) {
    throw Error(concat("has the newer format version ", header.version,
                       "; this Bromide reads up to version ", kBundleFormatVersion,
                       ". Upgrade Bromide, or compile the bundle again with this one"));
  }
  if (header.version == 0) damaged("its format version is 0");
  if (header.file_bytes > bytes.size()) {
    throw Error(concat("is cut short: it has ", bytes.size(), " of ", header.file_bytes,
                       " bytes. Compile or copy it again"));
  }
  if (header.file_bytes < bytes.size()) damaged("it is longer than its header says");
  if (align_in_bundle(uint64_t{sizeof header} + header.metadata_bytes) > bytes.size() ||
      header.metadata_bytes >= FLATBUFFERS_MAX_BUFFER_SIZE) {
    damaged("its metadata is longer than the file");
  }
  return header;
}

Bundle decode(std::string_view bytes, std::shared_ptr<const void> owner) {
  const BundleHeader header = checked_header(bytes);
  const std::string_view metadata = bytes.substr(sizeof header, header.metadata_bytes);
  if (hash_bytes(metadata) != header.metadata_checksum) {
    damaged("the checksum of its metadata does not match");
  }
  flatbuffers::Verifier verifier(reinterpret_cast<const uint8_t*>(metadata.data()), metadata.size(),
                                 kMaxStepDepth + 8, header.metadata_bytes / 4);
  if (!stored::VerifyBundleBuffer(verifier)) damaged("its metadata is ill-formed");

  Bundle bundle;
  const auto area = static_cast<size_t>(align_in_bundle(sizeof header + metadata.size()));
  Reader(bytes.substr(area), std::move(owner), metadata.size())
      .read(*stored::GetBundle(metadata.data()), bundle);
  try {
    verify_bundle(bundle);
  } catch (const Error& error) {
    damaged(error.what());
  }
  return bundle;
}

}  // namespace

Bundle decode_bundle(std::string_view bytes, std::shared_ptr<const void> owner,
                     const std::string& origin) {
  if (owner == nullptr || reinterpret_cast<uintptr_t>(bytes.data()) % kBundleAlignment != 0) {
    struct alignas(kBundleAlignment) Chunk {
      char bytes[kBundleAlignment];
    };
    const std::shared_ptr<Chunk[]> copy(new Chunk[bytes.size() / sizeof(Chunk) + 1]);
    char* start = reinterpret_cast<char*>(copy.get());
    bytes = {start, bytes.copy(start, bytes.size())};
    owner = copy;
  }
  try {
    return decode(bytes, std::move(owner));
  } catch (const Error& error) {
    throw FileError(concat("'", origin, "' ", error.what(), "."));
  }
}

Bundle read_bundle_file(const std::string& path) {
  const auto file = std::make_shared<const MappedFile>(path);
  return decode_bundle(file->bytes(), file, path);
}

}  // namespace bromide::rt
