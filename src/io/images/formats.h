// The codecs. Their pixels are u8 or u16 [w, h, channels], dense and interleaved.
#pragma once

#include "io/arrays/source.h"

namespace bromide::io {

inline const std::vector<int> kInterleaved = {2, 0, 1};

RawBuffer decode_png(const Source& source);
RawBuffer decode_jpeg(const Source& source);
RawBuffer decode_netpbm(const Source& source);

std::string encode_png(const RawBuffer& pixels, const std::string& path);
std::string encode_jpeg(const RawBuffer& pixels, const std::string& path);
std::string encode_netpbm(const RawBuffer& pixels, const std::string& path);

}  // namespace bromide::io
