#include "support/blob.h"

#include "support/hash.h"

namespace bromide {

Blob::Blob(std::shared_ptr<const std::string> bytes) {
  if (bytes) bytes_ = *bytes;
  owner_ = std::move(bytes);
}

std::optional<std::string_view> Blob::intact() const {
  if (checksum_ && checksum_of(bytes_) != *checksum_) return std::nullopt;
  return bytes_;
}

uint64_t Blob::checksum_of(std::string_view terminated_bytes) {
  return hash_bytes({terminated_bytes.data(), terminated_bytes.size() + 1});
}

}  // namespace bromide
