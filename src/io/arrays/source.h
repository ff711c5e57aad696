// What the readers of all file formats share.
#pragma once

#include <bromide/raw_buffer.h>

#include <string>
#include <string_view>
#include <vector>

namespace bromide::io {

/// No deflate stream expands further.
inline constexpr uint64_t kMostDeflateRatio = 1032;

uint64_t physical_memory();

/// A file in memory.
struct Source {
  std::string name;
  std::string_view bytes;
  /// Contents that would take more memory are refused.
  uint64_t max_bytes = physical_memory();

  /// Throws FileError: "cannot read 'name': reason."
  [[noreturn]] void refuse(const std::string& reason) const;
  /// The size of a dense buffer; refuses if that is beyond `max_bytes`.
  uint64_t checked_size(Type type, const std::vector<int>& extents) const;
};

[[noreturn]] void refuse_to_write(const std::string& path, const std::string& reason);

/// In lower case, with its dot; empty if there is none.
std::string extension_of(std::string_view path);

std::vector<int> extents_of(const RawBuffer& buffer);
/// "u8[640, 480, 3]"
std::string describe(const RawBuffer& buffer);
/// The buffer itself if it is dense in `order` (by default, first dimension fastest); else a copy.
RawBuffer dense(const RawBuffer& buffer, const std::vector<int>& order = {});
/// The memory of a dense buffer.
std::string_view bytes_of(const RawBuffer& buffer);
/// Reverses the bytes of each element of a dense buffer.
void swap_bytes(RawBuffer& buffer);

}  // namespace bromide::io
