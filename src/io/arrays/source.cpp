#include "io/arrays/source.h"

#include <bromide/error.h>
#include <unistd.h>

#include <algorithm>
#include <bit>

#include "support/text.h"

namespace bromide::io {

static_assert(std::endian::native == std::endian::little, "the file readers assume this order");

uint64_t physical_memory() {
  return static_cast<uint64_t>(sysconf(_SC_PHYS_PAGES)) *
         static_cast<uint64_t>(sysconf(_SC_PAGESIZE));
}

void Source::refuse(const std::string& reason) const {
  throw FileError(concat("cannot read '", name, "': ", reason, "."));
}

uint64_t Source::checked_size(Type type, const std::vector<int>& extents) const {
  // Empty dimensions are left out, as the strides of the others must still be possible.
  double size = type.bytes();
  for (const int extent : extents) size *= std::max(extent, 1);
  const bool is_empty = std::count(extents.begin(), extents.end(), 0) > 0;
  if (size > (is_empty ? 0x1p56 : static_cast<double>(max_bytes))) {
    refuse(concat("it claims to hold ", type, '[', join(extents, ", "),
                  "], which is more than the ", max_bytes >> 20,
                  " MiB of memory that there is for it"));
  }
  return is_empty ? 0 : static_cast<uint64_t>(size);
}

void refuse_to_write(const std::string& path, const std::string& reason) {
  throw FileError(concat("cannot write '", path, "': ", reason, "."));
}

std::string extension_of(std::string_view path) {
  const size_t dot = path.find_last_of("./");
  if (dot == std::string_view::npos || path[dot] == '/') return "";
  std::string extension(path.substr(dot));
  for (char& letter : extension) {
    if (letter >= 'A' && letter <= 'Z') letter = static_cast<char>(letter - 'A' + 'a');
  }
  return extension;
}

std::vector<int> extents_of(const RawBuffer& buffer) {
  std::vector<int> extents;
  for (const Dimension& dim : buffer.shape()) extents.push_back(dim.extent);
  return extents;
}

std::string describe(const RawBuffer& buffer) {
  return concat(buffer.type(), '[', join(extents_of(buffer), ", "), ']');
}

RawBuffer dense(const RawBuffer& buffer, const std::vector<int>& order) {
  int64_t stride = 1;
  for (int d = 0; d < buffer.dimensions(); ++d) {
    const Dimension& dim = buffer.shape()[order.empty() ? d : order[d]];
    if (dim.extent > 1 && dim.stride != stride) return buffer.copy(order);
    stride *= dim.extent;
  }
  return buffer;
}

std::string_view bytes_of(const RawBuffer& buffer) {
  return {static_cast<const char*>(buffer.host()),
          buffer.number_of_elements() * buffer.type().bytes()};
}

void swap_bytes(RawBuffer& buffer) {
  const int size = buffer.type().bytes();
  auto* element = static_cast<char*>(buffer.mutable_host());
  for (size_t left = buffer.number_of_elements(); left > 0; --left, element += size) {
    std::reverse(element, element + size);
  }
}

}  // namespace bromide::io
