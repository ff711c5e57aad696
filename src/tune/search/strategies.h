// The ways to choose the next point.
#pragma once

#include "tune/search/landscape.h"

namespace bromide::tune {

class Explorer {
 public:
  virtual ~Explorer() = default;
  /// An open point. There is one.
  virtual size_t next(const Landscape& land, Dice& dice) = 0;
  virtual void heard(const Landscape& /*land*/, size_t /*point*/, Dice& /*dice*/) {}
};

std::unique_ptr<Explorer> local_search();
std::unique_ptr<Explorer> annealing();
std::unique_ptr<Explorer> genetic();
std::unique_ptr<Explorer> random_search();

}  // namespace bromide::tune
