// The state that the passes of lowering work on.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "analysis/footprint.h"
#include "lower/lower.h"
#include "schedule/schedule.h"

namespace bromide::lower {

/// In elements. It leaves room for the partial sums of a 32-bit address to overshoot.
inline constexpr int64_t kLargestNarrowBuffer = 2'000'000'000;

/// A condition that the plan tests before it starts.
struct Check {
  ir::Expr condition;
  /// text[0], details[0], text[1], ...
  std::vector<std::string> text{""};
  std::vector<ir::Expr> details;
  bool is_assumption = false;  // another variant may suit the call

  Check& operator<<(const std::string& words);
  Check& operator<<(const ir::Expr& value);
  Check& operator<<(const analysis::Box& box);
};

/// Everything that one call computes of a Func, whatever its schedule. Tiles are clipped to it, so
/// no schedule reads more of an input than the algorithm does.
struct Region : analysis::StageRegions {
  std::vector<ir::Expr> conditions;  // all hold if and only if the Func is needed at all
};

/// An array of several dimensions, indexed from 0.
struct Storage {
  enum class Kind : uint8_t { Input, Constant, Output, Internal };
  Kind kind = Kind::Internal;
  std::string label;
  std::vector<Type> types;        // one for each tuple element
  std::vector<ir::Expr> extents;  // if Internal, in memory order, innermost first
  ir::Memory memory = ir::Memory::Global;
  bool outlives_kernels = true;
  bool is_in_lanes = false;  // the extents are those of one lane's share
  ir::Expr needed;  // if defined and false, the extents mean nothing and no memory is taken
};

/// One flat array that kernels load from and store to.
struct FlatBuffer {
  std::string label;
  Type type;
  ir::Memory memory = ir::Memory::Global;
  rt::BufferRef ref;            // if Global
  int alignment = 16;           // of element 0 in a GPU's memory, in bytes
  bool keeps_contents = false;  // an output of which some elements may never be written
};

/// Where one kernel keeps its shared or scratch arrays.
struct SharedLayout {
  std::vector<ir::SharedArray> arrays;
  ir::Expr bytes;
};

/// How an output is cut into strips. The two symbols are those of the plan's Strip opcodes.
struct Cut {
  int dimension = 0;
  ir::Expr index, extent;
};

struct Program {
  Program(schedule::Scheduled applied, const Options& options);
  Program(const Program&) = delete;
  Program& operator=(const Program&) = delete;

  const Options& options;
  schedule::Scheduled scheduled;
  ir::Pipeline& pipeline;
  analysis::Simplifier simplify;
  analysis::ValueBounds values;

  std::vector<Check> checks;
  /// What promises and assumptions say of Sizes and buffer shapes.
  ir::ExprMap<ir::Expr> shapes;
  /// Params that stand for values which the host works out.
  std::map<std::string, ir::Expr> host_values;
  std::map<std::string, Region> regions;
  std::map<std::string, analysis::Box> input_needs;
  std::map<std::string, Cut> cuts;
  std::map<std::string, analysis::Box> windows;  // the parts of buffers that one strip is given
  std::string why_whole;
  std::map<std::string, int> leads;  // of async Funcs that slide; see rt::Step
  std::map<std::string, Storage> storage;
  std::map<std::string, FlatBuffer> buffers;
  ir::ExprSet strides;  // the symbols for the strides of internal storage
  std::map<std::string, SharedLayout> shared_layouts;  // by the name of the Launch
  std::set<std::string> launches_that_fit;             // whose shared memory the host has tested
  ir::Stmt body;

  Check& check(const ir::Expr& condition);
  /// Applies `shapes`, and simplifies.
  ir::Expr resolve(const ir::Expr& e);
  /// The region of an input, constant or output, or its window once it has one.
  analysis::Box box_of(const std::string& buffer);

  /// A name that nothing else has, not even a user's.
  std::string fresh(const std::string& base);
  /// A new variable that counts from 0 to before `extent`.
  ir::Expr counter(const std::string& base, const ir::Expr& extent);
  /// A name for a large uniform expression, so that analyses need not look into it again.
  ir::Expr host_value(const std::string& base, const ir::Expr& value, int deepest_inline = 10);

  /// Simplifies every expression, and drops what cannot run and the loops of one iteration.
  ir::Stmt simplified(const ir::Stmt& s);

 private:
  int names_ = 0;
};

/// The stride that kernels in `place` use, which may differ from the caller's.
ir::Expr kernel_stride(const std::string& argument, int dimension, rt::Place place, Type type);
/// For a BufferStride node: where it applies, or nothing for the caller's stride.
std::optional<rt::Place> place_of_stride(const ir::Expr& stride);

/// The position of each input, parameter and output buffer in a call.
std::map<std::string, int> argument_positions(const ir::Pipeline& pipeline);

/// Lets the variable of a For vary over its iterations.
void vary_loop(analysis::IntervalAnalysis& intervals, const ir::Stmt& loop);

/// `position` limited to [0, extent), unless it is known to lie there.
ir::Expr clamp_into(Program& program, const ir::Expr& position, const ir::Expr& extent);

/// The size of a Storage whose extents are constant.
std::optional<int64_t> constant_bytes(const Storage& storage);

/// Whether `e`, or a host value that it uses, has such a node.
bool mentions(const Program& program, const ir::Expr& e,
              FunctionRef<bool(const ir::Expr&)> matches);

bool host_can_compute_all(const ir::Expr& e);

}  // namespace bromide::lower
