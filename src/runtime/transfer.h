// Copies of whole arrays, with any strides, between the host and a device or within either.
#pragma once

#include "runtime/context.h"
#include "runtime/strided.h"

namespace bromide::rt {

/// Where an array lies: its element at the mins, and its strides.
struct Placement {
  Address address;
  Strides strides{};
};

/// Queues the copy if the device's copy engine suits the strides; otherwise repacks on the host,
/// and waits. Either way it changes no element but those of `shape`, except the padding of memory
/// that is not lent. A copy within the host is done at once.
void transfer(Context& context, const Placement& to, const Placement& from, Shape shape,
              int element_bytes);

}  // namespace bromide::rt
