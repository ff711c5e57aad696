// The Funcs of a pipeline as a plug-in sees them.
#pragma once

#include <bromide/autoscheduler.h>

#include <deque>

#include "analysis/estimator.h"
#include "autoschedule/draft.h"

namespace bromide::plugins {

class FuncInfos {
 public:
  FuncInfos(const autoschedule::Draft& draft, analysis::Estimator& estimate);

  const std::vector<const bromide_func_info*>& list() const { return list_; }

 private:
  struct Entry {
    bromide_func_info info{};
    std::vector<const char*> vars;
    std::vector<int64_t> extents;
    std::vector<uint32_t> pure_dims;
    std::vector<int32_t> producers;
  };

  std::deque<std::string> names_;
  std::deque<Entry> entries_;
  std::vector<const bromide_func_info*> list_;
};

}  // namespace bromide::plugins
