#include "emit/dialect.h"

namespace bromide::emit {

const Dialect& dialect_of(ir::Dialect id) {
  return id == ir::Dialect::Cpu    ? cpu_dialect()
         : id == ir::Dialect::Cuda ? cuda_dialect()
                                   : opencl_dialect();
}

std::string expand(std::string_view pattern, std::string_view a, std::string_view b,
                   std::string_view c, std::string_view type) {
  std::string text;
  for (size_t i = 0; i < pattern.size(); ++i) {
    if (pattern[i] != '$') {
      text += pattern[i];
      continue;
    }
    const char key = pattern[++i];
    text += key == 'a' ? a : key == 'b' ? b : key == 'c' ? c : type;
  }
  return text;
}

}  // namespace bromide::emit
