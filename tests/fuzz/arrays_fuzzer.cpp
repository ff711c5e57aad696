// Any bytes are refused with a FileError, or give arrays that survive writing.
#include <bromide/error.h>

#include <cstdlib>

#include "io/arrays/npy.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace bromide;
  const io::Source source{"fuzzed", {reinterpret_cast<const char*>(data), size}, 16 << 20};
  std::vector<NamedArray> arrays;
  try {
    arrays = source.bytes.starts_with("PK") ? io::decode_npz(source)
                                            : std::vector<NamedArray>{{"", io::decode_npy(source)}};
  } catch (const FileError&) {
    return 0;
  }
  for (const NamedArray& array : arrays) {
    const std::string file = io::npy_header(array.buffer).append(io::bytes_of(array.buffer));
    const RawBuffer again = io::decode_npy({"written", file});
    if (io::describe(again) != io::describe(array.buffer)) std::abort();
    if (io::bytes_of(again) != io::bytes_of(array.buffer)) std::abort();
  }
  return 0;
}
