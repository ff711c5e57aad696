// The bytes of constant buffers: single elements, and whole `.npy` files.
#pragma once

#include <string>
#include <string_view>

#include "ir/pipeline.h"

namespace bromide::text {

void append_element(std::string& bytes, const ir::Expr& constant);
ir::Expr element_from(Type type, std::string_view bytes);

/// The path of a file that a pipeline names, which must lie within `folder`.
std::string path_beside(const std::string& folder, const std::string& file);

/// The elements in `file`, which must lie within `folder` and have the type and sizes declared.
std::string read_constant(const std::string& folder, const std::string& file,
                          const ir::Constant& declared);
/// The contents of such a file. NumPy has no bf16, so those bits are stored as u16.
std::string encode_constant(const ir::Constant& constant);

}  // namespace bromide::text
