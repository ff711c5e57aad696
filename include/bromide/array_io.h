// NumPy's files. Axes are reversed: an array of shape (h, w) is a buffer [w, h]. Failures throw
// FileError, and a failed write leaves an existing file as it was.
#pragma once

#include <bromide/raw_buffer.h>

#include <string>
#include <vector>

namespace bromide {

struct NamedArray {
  std::string name;
  RawBuffer buffer;
};

/// An `.npy` file, as a dense buffer with mins of 0.
RawBuffer load_array(const std::string& path);
void save_array(const RawBuffer& buffer, const std::string& path);

/// An `.npz` file.
std::vector<NamedArray> load_arrays(const std::string& path);
void save_arrays(const std::vector<NamedArray>& arrays, const std::string& path);

}  // namespace bromide
