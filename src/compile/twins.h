// Kernels that do the same to different buffers, as a network's repeated layers do. Printed on
// their own, their texts would differ, since the terms of a sum are ordered by their names.
#pragma once

#include <map>

#include "emit/emit.h"

namespace bromide::compile {

/// Gives all twins the source of the first, so that it is compiled and loaded once.
class Twins {
 public:
  const emit::KernelSource& source_of(const ir::Kernel& kernel, bool is_chained);

 private:
  struct Entry {
    ir::Kernel kernel;
    bool is_chained = false;
    emit::KernelSource source;
    std::string digest;  // once another kernel has had the same outline
  };
  std::multimap<uint64_t, Entry> by_outline_;
};

}  // namespace bromide::compile
