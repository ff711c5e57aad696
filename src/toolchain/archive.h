#pragma once

#include <string>
#include <vector>

namespace bromide::toolchain {

/// A static library of one object file, which defines `symbols`. It serves any ELF machine, and
/// spares starting `ar`, which can take as long as compiling a kernel.
std::string archive(const std::string& object_name, const std::string& object,
                    const std::vector<std::string>& symbols);

}  // namespace bromide::toolchain
