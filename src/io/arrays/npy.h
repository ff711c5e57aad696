// NumPy's .npy and .npz files, from memory and as parts of a transaction.
#pragma once

#include <bromide/array_io.h>

#include "io/arrays/source.h"
#include "support/files.h"
#include "support/function_ref.h"

namespace bromide::io {

RawBuffer decode_npy(const Source& source);
std::vector<NamedArray> decode_npz(const Source& source);

void write_npy(FileTransaction& files, const std::string& path, const RawBuffer& buffer);
void write_npz(FileTransaction& files, const std::string& path,
               const std::vector<NamedArray>& arrays);

/// An .npy file of `size` bytes, which `read` delivers in order. `source` serves only for errors.
RawBuffer read_npy(const Source& source, uint64_t size, FunctionRef<void(char*, uint64_t)> read);
/// All that comes before the elements.
std::string npy_header(const RawBuffer& buffer);

}  // namespace bromide::io
