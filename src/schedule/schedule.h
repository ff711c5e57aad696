// A pipeline with its directives applied: the Funcs after rewrites, their loops and their places.
#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "ir/directive.h"
#include "ir/pipeline.h"
#include "ir/stmt.h"

namespace bromide::schedule {

/// The loop of one iteration around each stage, as directives spell it.
inline constexpr const char* kOutermost = "Var::outermost";

enum class Tail : uint8_t { Auto, Guard, RoundUp, ShiftInwards };

/// A variable of a stage. Names can be reused by a split, so splits refer to ids.
struct Loop {
  int id = 0;
  std::string name;
  ir::LoopKind kind = ir::LoopKind::Serial;
  bool reduces = false;     // derives from a domain's variable
  bool independent = true;  // its iterations touch different elements
  ir::Location location;    // of the directive that set `kind`
  bool lanes = false;       // its GPU threads are neighbours in a warp
};

/// whole = outer * factor + inner. For a fuse, `whole` is made from the other two.
struct Split {
  bool is_fuse = false;
  int whole = 0, outer = 0, inner = 0;
  ir::Expr factor;
  Tail tail = Tail::Auto;
  bool reduces = false;
};

struct Specialization;

struct StageSchedule {
  /// The variables that the definition has, by name, with their ids.
  std::map<std::string, int> originals;
  std::vector<Split> splits;
  std::vector<Loop> loops;  // innermost first
  int next_id = 0;
  bool atomic = false;
  bool is_parallel_scan = false;
  bool races_allowed = false;
  int block_size = 0;
  std::vector<Specialization> specializations;
  std::string failure;  // if not empty, reaching this schedule is an error with this text
};

struct Specialization {
  ir::Expr condition;
  StageSchedule schedule;
};

struct Level {
  enum class Kind : uint8_t { Inline, Root, Loop };
  Kind kind = Kind::Inline;
  std::string func, var;
  int stage = -1;  // any
  ir::Location location;

  bool operator==(const Level&) const = default;
};

struct StorageDim {
  int64_t alignment = 1;         // of the extent,
  int64_t remainder = 0;         // which lies this far past a multiple
  int64_t bounds_alignment = 1;  // of the region computed
  int64_t fold = 0;
};

enum class Device : uint8_t { Any, Host, Gpu };

struct ProductTiles;

struct FuncSchedule {
  Level compute;
  Level store;  // Inline: where it is computed
  ir::Memory memory = ir::Memory::Auto;
  bool fetches_ahead = false;
  std::shared_ptr<const ProductTiles> product;  // of `gpu_product`
  bool marches = false;
  bool shares_terms = false;
  std::vector<int> storage_order;  // innermost first
  std::vector<StorageDim> storage;
  std::vector<StageSchedule> stages;

  Device device = Device::Any;
  ir::Location device_location;
  bool async = false;
  int ring = 0;              // of `ring_buffer`
  int strip_dimension = -1;  // of an output
};

struct Scheduled {
  ir::Pipeline pipeline;
  std::map<std::string, FuncSchedule> funcs;
  /// For each wrapped Func or buffer, the wrappers that `in` made; the one for everyone has no
  /// consumers listed.
  std::map<std::string, std::map<std::string, std::vector<std::string>>> wrappers;
  std::set<std::string> textures;  // Funcs, inputs and constants
};

/// Halide's default schedule: outputs at the root, serial, and everything else inline.
Scheduled start(ir::Pipeline pipeline);

/// Throws CompileError, at the directive's location, if it is illegal.
void apply(Scheduled& scheduled, const ir::Directive& directive);

/// Applies all, then checks what only the whole schedule shows, such as races.
Scheduled apply(const ir::Pipeline& pipeline, const ir::Schedule& schedule);

/// Whether it is `store_in(MemoryType::GPUTexture)`, which changes no loop and no layout.
bool asks_for_texture(const ir::Directive& directive);

/// The directive as a `.sched` file roughly spells it, for messages.
std::string describe(const ir::Directive& directive);

}  // namespace bromide::schedule
