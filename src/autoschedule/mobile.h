// What the scheduler does differently for a phone's GPU. Each is a decision that the tuner can
// turn. docs/phones.md gives the reasons.
#pragma once

#include "autoschedule/autoschedule.h"

namespace bromide::autoschedule {

class Choices;
class Draft;

/// For one intermediate. It is also the most that an image of 16,384 rows shows.
inline constexpr double kBytesThatAPhoneSpares = 256 << 20;

/// The options with the share of a phone's GPU that is worth using: small blocks, and no staging in
/// local memory unless it `needs_staging`. Other devices keep theirs.
Options with_mobile_habits(Options options, const ir::Pipeline& pipeline, bool needs_staging,
                           Choices& choices);

/// Once all Funcs are placed: says which buffers the kernels read as textures. `original` is the
/// pipeline before any rewrite. What `pinned` mentions stays as it is.
void choose_textures(Draft& draft, const ir::Pipeline& original, const ir::Schedule& pinned);

/// A profile whose kernels any phone's compiler should be able to fit.
ir::DeviceProfile conservative_profile(ir::DeviceProfile device);

}  // namespace bromide::autoschedule
