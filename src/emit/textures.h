// Reading buffers through OpenCL images, whose layout is in the runtime's opencl_textures.h.
#pragma once

namespace bromide::emit {

/// `fetchN(image, byte)` gives the N bytes there. Texels are read as bits, so every type is exact,
/// and f16 needs no extension. A load is aligned to its size, so it never spans two texels.
inline constexpr const char* kTextureHelpers = R"(#define as_i32x2 as_int2
#define as_u32x2 as_uint2
#define as_f32x2 as_float2
#define as_i32x4 as_int4
#define as_u32x4 as_uint4
#define as_f32x4 as_float4
#define as_i64x2 as_long2
#define as_u64x2 as_ulong2
#define as_f64x2 as_double2
HELPER uint2 half_of(uint4 texel, u32 byte) { return select(texel.xy, texel.zw, (uint2)(byte << 28)); }
HELPER u32 word_of(uint2 pair, u32 byte) { return select(pair.x, pair.y, byte & 4u); }
#define fetch16(image, byte) read_imageui(image, (int2)((byte) >> 4 & 1023u, (byte) >> 14))
#define fetch8(image, byte) half_of(fetch16(image, byte), byte)
#define fetch4(image, byte) word_of(fetch8(image, byte), byte)
#define fetch2(image, byte) (u16)(fetch4(image, byte) >> 8 * ((byte) & 2u))
#define fetch1(image, byte) (u8)(fetch4(image, byte) >> 8 * ((byte) & 3u))
)";

}  // namespace bromide::emit
