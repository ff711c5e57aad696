#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

namespace bromide {

/// Immutable bytes that copies share. They may lie in a mapped file, where they are neither read
/// nor checked until asked for. A zero byte follows them, so text can go straight to a C function.
class Blob {
 public:
  Blob() = default;
  Blob(std::string bytes) : Blob(std::make_shared<const std::string>(std::move(bytes))) {}
  Blob(const char* text) : Blob(std::string(text)) {}
  Blob(std::shared_ptr<const std::string> bytes);
  /// `bytes` lie in `owner`. `checksum` is the `hash_bytes` of them and the zero that follows.
  Blob(std::shared_ptr<const void> owner, std::string_view bytes, uint64_t checksum)
      : owner_(std::move(owner)), bytes_(bytes), checksum_(checksum) {}

  size_t size() const { return bytes_.size(); }

  /// Nothing if the bytes are damaged. Each call checks them anew.
  std::optional<std::string_view> intact() const;

  /// What a file should store beside them.
  static uint64_t checksum_of(std::string_view terminated_bytes);

 private:
  std::shared_ptr<const void> owner_;
  std::string_view bytes_ = "";
  std::optional<uint64_t> checksum_;
};

}  // namespace bromide
