// Marching: a Func keeps a window of fixed size while a serial loop moves along it, and each
// iteration computes only the rows that are new. Unlike a ring's, the rows' places are constants,
// so the window can be registers. The loop starts early to fill the windows.
//   for n in 0..4: { f[2n .. 2n + 3] = ...; g[2n], g[2n + 1] = ... }
//   =>
//   for n in -1..4: { f[2..3] = ...; if n >= 0: g[2n], g[2n + 1] = ...; f[0..1] = f[2..3] }
#pragma once

#include <map>
#include <optional>

#include "lower/loop_nest.h"

namespace bromide::lower {

/// One for each lowering. Funcs come consumers first.
class Marches {
 public:
  struct Window {
    size_t dimension = 0;
    int64_t step = 0, extent = 0;
    int64_t lead = 0;  // the iterations that it takes to fill, before the consumer's first
    double exact_lead = 0;
  };

  explicit Marches(Program& program) : program_(program) {}

  /// Nothing unless one side of `tile` moves evenly with the loop, and overlaps its last place.
  std::optional<Window> find_window(const ir::Func& func, const analysis::Box& tile,
                                    const ir::Stmt& loop) const;

  /// The same loop with enough early iterations, in which it does nothing yet.
  ir::Stmt started_early(const ir::Stmt& loop, const Window& window);

  /// Each does nothing in the iterations that are too early for it.
  struct Step {
    ir::Stmt fill;   // the new rows, before the readers
    ir::Stmt shift;  // the rows that stay, after them
  };
  /// `whole` covers all of the window.
  Step step_of(const ir::Func& func, Production whole, const Window& window, const ir::Stmt& loop);

 private:
  double lead_of_readers(const ir::Func& func, const Window& window, const ir::Stmt& loop) const;
  int64_t early_iterations(const ir::Stmt& loop) const;

  Program& program_;
  std::map<std::string, int64_t> early_;  // by the loop's variable
  std::map<std::string, Window> windows_;
};

/// Runs `shift` once in an iteration of `loop`, as early as the readers allow: until then both the
/// old and the new rows take registers.
ir::Stmt after_last_reader(const ir::Stmt& body, const ir::Stmt& shift, const std::string& loop,
                           FunctionRef<bool(const ir::Stmt&)> reads);

}  // namespace bromide::lower
