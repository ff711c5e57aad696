#include "tune/wire/messages.h"

#include <bromide/error.h>

#include <bit>
#include <cmath>

#include "support/hash.h"

namespace bromide::tune::wire {
namespace {

[[noreturn]] void malformed() { throw RuntimeError("a message is malformed"); }

// Each lists a message's fields, for writing and for reading alike.
void fields(auto& io, Describe& m) { io(m.version, m.backend); }
void fields(auto& io, Description& m) { io(m.platform, m.cpu, m.device); }
void fields(auto& io, Candidate& m) {
  io(m.bytes, m.symbol, m.code_kind, m.shared_bytes);
  for (size_t axis = 0; axis < 3; ++axis) io(m.grid[axis], m.block[axis]);
}
void fields(auto& io, Setup& m) { io(m.backend, m.reference, m.arguments); }
void fields(auto& io, Measure& m) { io(m.candidates, m.rounds, m.seconds, m.cutoff_us); }
void fields(auto& io, KernelTiming& m) { io(m.label, m.us); }
void fields(auto& io, Outcome& m) { io(m.verdict, m.message, m.us, m.kernels); }
void fields(auto& io, Report& m) { io(m.outcomes, m.is_leaving, m.setup_seconds); }
void fields(auto& io, Argument& m) {
  io(m.role, m.name, m.bits, m.type, m.mins, m.extents, m.order, m.data, m.expected, m.tolerance,
     m.steps);
}
void fields(auto& io, DeviceInfo& m) {
  io(m.backend, m.kind, m.name, m.identity, m.compute_capability, m.multiprocessors,
     m.max_block_threads, m.warp_size, m.max_shared_bytes, m.cache_bytes, m.has_f16, m.has_f64,
     m.shuffle_lanes, m.clock_megahertz, m.multiprocessor_threads, m.multiprocessor_shared_bytes,
     m.memory_bytes_per_microsecond);
}

constexpr Backend last_of(Backend) { return Backend::OpenCL; }
constexpr DeviceInfo::Kind last_of(DeviceInfo::Kind) { return DeviceInfo::Kind::Other; }
constexpr Argument::Role last_of(Argument::Role) { return Argument::Role::Output; }
constexpr Verdict last_of(Verdict) { return Verdict::Hung; }

// Every number takes eight bytes, the lowest first.
class Writer {
 public:
  std::string bytes;

  void operator()(auto&... values) { (put(values), ...); }
  void word(uint64_t value) {
    for (int shift = 0; shift < 64; shift += 8) bytes += static_cast<char>(value >> shift);
  }

 private:
  void put(double& value) { word(std::bit_cast<uint64_t>(value)); }
  void put(Type& type) { word(256 * type.code() + type.bits()); }
  void put(std::string& text) {
    word(text.size());
    bytes += text;
  }
  template <typename T>
  void put(std::vector<T>& items) {
    word(items.size());
    for (T& item : items) put(item);
  }
  template <typename T>
  void put(T& value) {
    if constexpr (std::is_class_v<T>) {
      fields(*this, value);
    } else {
      word(static_cast<uint64_t>(value));
    }
  }
};

class Reader {
 public:
  std::string_view rest;

  void operator()(auto&... values) { (get(values), ...); }
  uint64_t word() {
    uint64_t value = 0;
    const std::string_view bytes = take(8);
    for (size_t i = 8; i-- > 0;) value = value << 8 | static_cast<uint8_t>(bytes[i]);
    return value;
  }

 private:
  std::string_view take(uint64_t count) {
    if (count > rest.size()) malformed();
    const std::string_view taken = rest.substr(0, static_cast<size_t>(count));
    rest.remove_prefix(taken.size());
    return taken;
  }
  void get(double& value) {
    value = std::bit_cast<double>(word());
    if (!std::isfinite(value) || value < 0) malformed();
  }
  void get(Type& type) {
    const uint64_t value = word();
    if (value / 256 > Type::BFloat) malformed();
    type = {static_cast<Type::Code>(value / 256), static_cast<int>(value % 256)};
  }
  void get(std::string& text) { text = take(word()); }
  template <typename T>
  void get(std::vector<T>& items) {
    for (uint64_t count = word(); count > 0; --count) get(items.emplace_back());
  }
  template <typename T>
  void get(T& value) {
    if constexpr (std::is_class_v<T>) {
      fields(*this, value);
    } else {
      const uint64_t number = word();
      if constexpr (std::is_enum_v<T>) {
        if (number > static_cast<uint64_t>(last_of(value))) malformed();
      }
      value = static_cast<T>(number);
    }
  }
};

}  // namespace

template <typename Message>
std::string encode(const Message& message) {
  Writer writer;
  fields(writer, const_cast<Message&>(message));
  return std::move(writer.bytes);
}

template <typename Message>
Message decode(std::string_view bytes) {
  Reader reader{bytes};
  Message message;
  fields(reader, message);
  if (!reader.rest.empty()) malformed();
  return message;
}

template std::string encode(const Describe&);
template std::string encode(const Description&);
template std::string encode(const Setup&);
template std::string encode(const Measure&);
template std::string encode(const Report&);
template Describe decode(std::string_view);
template Description decode(std::string_view);
template Setup decode(std::string_view);
template Measure decode(std::string_view);
template Report decode(std::string_view);

std::string Header::before(std::string_view message, Kind kind, double limit_seconds) {
  Writer writer{std::string(kMagic)};
  writer.word(static_cast<uint64_t>(kind));
  writer.word(static_cast<uint64_t>(std::ceil(1000 * limit_seconds)));
  writer.word(message.size());
  writer.word(hash_bytes(message));
  return std::move(writer.bytes);
}

std::optional<Header> Header::read(std::string_view bytes) {
  if (bytes.size() < kBytes || !bytes.starts_with(kMagic)) return std::nullopt;
  Reader reader{bytes.substr(kMagic.size())};
  const uint64_t kind = reader.word();
  if (kind > static_cast<uint64_t>(Kind::Refusal)) return std::nullopt;
  return Header{static_cast<Kind>(kind), reader.word(), reader.word(), reader.word()};
}

}  // namespace bromide::tune::wire
