// Funcs whose updates each walk along one axis.
#pragma once

#include <optional>

#include "analysis/estimator.h"
#include "autoschedule/draft.h"

namespace bromide::autoschedule {

/// The one dimension in which an update is not pure.
std::optional<int> swept_dimension(const ir::Func& func, int stage);

/// Whether every update has one, some have a domain, and the Func can be stored anywhere.
bool is_swept(const Draft& draft, const ir::Func& func);

/// Gives the sweeps along each axis a Func of their own, and returns them all in order.
Names separate_axes(Draft& draft, const std::string& name);

/// What the sweeps read at the very points that they write, with the bytes of an element.
std::map<std::string, int> reads_in_step(const ir::Func& func);

/// A line that cannot be scanned in chunks is one GPU thread's. This stores such lines side by
/// side, so that a warp's accesses are neighbours in memory.
void transpose_serial_sweeps(Draft& draft, analysis::Estimator& estimate);

}  // namespace bromide::autoschedule
