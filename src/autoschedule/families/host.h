// The pointwise consumers that a family's kernel can take in for nothing.
#pragma once

#include "autoschedule/draft.h"

namespace bromide::autoschedule {

struct Host {
  std::string name;
  Names vars;     // the host's Var for each dimension of the Func
  Names inlined;  // the Funcs in between
};

/// The last of a chain of pure Funcs, each the only reader of the one before and at its own point,
/// transposed or not. It is the Func itself if there are none.
Host find_host(const Draft& draft, const std::string& name);

/// Settles the chain, with the host at the root, and returns the Func that holds the updates: one
/// made with this suffix if the Func is its own host.
std::string occupy(Draft& draft, const std::string& name, const Host& host,
                   const std::string& suffix);

Names readers_of(const ir::Pipeline& pipeline, const std::string& name);

}  // namespace bromide::autoschedule
