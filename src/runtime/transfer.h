// Copies of whole arrays, with any strides, between the host and a device or within either.
#pragma once

#include "runtime/context.h"
#include "runtime/strided.h"
#include "support/function_ref.h"

namespace bromide::rt {

/// Where an array lies: its element at the mins, and its strides.
struct Placement {
  Address address;
  Strides strides{};
};

/// Whether a device's copy engine makes this copy about as fast as a contiguous one.
bool suits_copy_engine(const CopyLoops& loops, bool within_device);
/// The copy as a device's queue takes it.
void for_each_plane(const CopyLoops& loops, Address to, Address from,
                    FunctionRef<void(const Copy&)> take);

/// Makes the copy after the work on the main queue. It is queued there if the device's copy engine
/// suits the strides and the host's memory; otherwise the host stages or repacks it, and waits.
/// Either way it changes no element but those of `shape`, except the padding of memory that is not
/// lent. A copy within the host is done at once. With `target_is_idle`, no queued work uses `to`.
void transfer(Context& context, const Placement& to, const Placement& from, Shape shape,
              int element_bytes, bool target_is_idle = false);
/// The same, without the staging ring.
void transfer_plainly(Context& context, const Placement& to, const Placement& from, Shape shape,
                      int element_bytes);

}  // namespace bromide::rt
