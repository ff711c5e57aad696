// What the compiler needs of the runtime, beyond its public interface.
#pragma once

#include <bromide/error.h>
#include <bromide/program.h>

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "runtime/bundle.h"

namespace bromide::rt {

/// Returns at once, like `Program::load`.
Program make_program(std::shared_ptr<const Bundle> bundle, const ProgramOptions& options = {});

/// A call's arguments met the Assume steps of no plan. Nothing has been run or written.
class NoSuitablePlan : public RuntimeError {
 public:
  using RuntimeError::RuntimeError;
};

/// A call does not fit its device, and has no plan for strips. Nothing has been run or written.
class NeedsStrips : public OutOfMemory {
 public:
  using OutOfMemory::OutOfMemory;
};

/// Whether the last buffer, an output, is large and must be copied on every call, or any buffer
/// lies behind a device that only copies.
bool crosses_in_bulk(CallArguments arguments);
/// What `natural_layout` looks at besides the shape: 0 unless it is the caller's device memory, and
/// else a number that tells how its address is aligned.
int placement_class(const RawBuffer& buffer);
/// Whether to compile for strips: they may pay, or the device's memory is limited.
bool may_need_strips(CallArguments arguments, Backend backend);

/// The `natural_layout` of a dense buffer with these extents, whose first dimension is innermost.
Layout dense_layout(std::span<const Dimension> shape, int element_bytes, Backend backend);
/// The layout to compile for so that `buffer` needs no repacking, if there is a usual one; else
/// planar. It is planar (`packed` = 1) or interleaved (`packed` = 2, with up to 4 channels inside),
/// or for the caller's device memory, which is never repacked, anything (`packed` = 0).
/// The dimensions that are not packed are in ascending order, so equal classes compare equal.
Layout natural_layout(const RawBuffer& buffer, Backend backend);

/// The region of each output in turn, as `Program::allocate_outputs` chooses it. Strides are 0.
std::vector<std::vector<Dimension>> output_regions(const std::vector<ArgumentInfo>& infos,
                                                   const OutputShapes& shapes,
                                                   CallArguments arguments,
                                                   const std::vector<int>& extents = {});

/// Gives a region the strides of a dense buffer, with `order` as for RawBuffer.
void make_dense(std::vector<Dimension>& region, const std::vector<int>& order);
/// A new buffer for each output among `parameters`, of its dense shape.
std::vector<RawBuffer> allocate_outputs(const std::vector<ProgramParameter>& parameters,
                                        const std::vector<std::vector<Dimension>>& shapes);

/// Builds a CPU or CUDA unit that has no usable binary, from its source. Throws on failure.
using UnitCompiler = Code (*)(const Unit& unit, const DeviceInfo& device);
void set_unit_compiler(UnitCompiler compiler);

/// Whether this CPU runs code for "x86-64", "x86-64-v2" to "x86-64-v4", "armv7-a" or "armv8-a".
bool cpu_runs(const std::string& instruction_set);

}  // namespace bromide::rt
