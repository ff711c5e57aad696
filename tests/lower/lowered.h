// Questions about what lowering made.
#pragma once

#include <numeric>

#include "frontend/text/parse.h"
#include "ir/visit.h"
#include "lower/lower.h"

namespace bromide::testing {

inline constexpr ir::DeviceProfile kCpu{.cpu_vector_bytes = 32};
inline constexpr ir::DeviceProfile kLargeGpu{.dialect = ir::Dialect::Cuda,
                                             .multiprocessors = 132,
                                             .max_block_threads = 1024,
                                             .max_shared_bytes = 48 * 1024,
                                             .compute_capability = 90};
inline constexpr ir::DeviceProfile kSmallGpu{
    .dialect = ir::Dialect::OpenCL, .max_block_threads = 256, .max_shared_bytes = 32 * 1024};

/// For planar, aligned buffers that start at zero.
inline lower::Lowered lower_planar(const ir::Pipeline& pipeline, const ir::Schedule& schedule,
                                   const ir::DeviceProfile& device) {
  lower::Options options{.device = device};
  for (const rt::ArgumentInfo& argument : lower::describe_interface(pipeline).arguments) {
    if (argument.kind == rt::ArgumentInfo::Kind::Scalar) continue;
    rt::Layout layout{std::vector<int>(argument.rank), argument.rank > 0 ? 1 : 0,
                      device.is_gpu() ? 16 : 1};
    std::iota(layout.order.begin(), layout.order.end(), 0);
    options.buffers[argument.name] = {.layout = layout, .zero_mins = true};
  }
  return lower::lower(pipeline, schedule, options);
}

/// The lanes of the widest load from a buffer in global memory.
inline int widest_load(const ir::Kernel& kernel) {
  int lanes = 0;
  ir::for_each_node(ir::all_exprs(kernel.body), [&](const ir::Expr& e) {
    for (const ir::KernelParam& param : kernel.params) {
      if (e.op() == ir::Op::Load && e->name == param.name)
        lanes = std::max(lanes, e.type().lanes());
    }
  });
  return lanes;
}

}  // namespace bromide::testing
