#pragma once

#include <map>
#include <string>

namespace bromide::plugins {

/// Which autoscheduler a user asked for.
struct Choice {
  std::string name;  // see `find`; empty for Bromide's own
  std::map<std::string, std::string> options;

  bool operator==(const Choice&) const = default;
};

}  // namespace bromide::plugins
