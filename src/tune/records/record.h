// One measurement of one answer to one of the autoscheduler's questions. It is only data: an answer
// is used only if the autoscheduler offers it. It holds no name of a user, host, file or Func.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "autoschedule/choices.h"

namespace bromide::tune {

using autoschedule::Answer;

/// The decision of a record about a whole pipeline. Its answers are in `parts`.
inline constexpr std::string_view kWholePipeline = "pipeline";

struct DeviceName {
  std::string name;    // "NVIDIA H200"; empty if only the family is known
  std::string family;  // what code for it is built for: "cuda sm_90"
};

struct Setting {
  std::string decision;
  uint64_t structure = 0;
  std::vector<int64_t> sizes;
  Answer answer;

  static Setting of(const autoschedule::Question& question, Answer answer = {});
  static Setting of(const autoschedule::Decision& made) { return of(made.question, made.answer()); }

  /// Each size's nearest power of two: "11x11x2".
  std::string size_class() const;
  /// Equal for the questions that share an answer.
  std::string key() const;
  double volume() const;
  /// In doublings, summed over the sizes. Infinite if they cannot be compared.
  double distance(const std::vector<int64_t>& other_sizes) const;

  bool operator==(const Setting&) const = default;
};

/// Stored by name. The first two have a time.
enum class Fate : uint8_t { Timed, Slow, Wrong, Failed, Crashed, Hung };
inline constexpr const char* kFateNames[] = {"timed", "slow", "wrong", "failed", "crashed", "hung"};

struct Record {
  DeviceName device;
  Setting setting;
  std::vector<Setting> parts;
  uint64_t workload = 0;  // the structure of the pipeline that it was measured in
  Fate fate = Fate::Timed;
  double us = 0;
  double predicted_us = 0;
  std::vector<double> measures;
  /// It won a tuning run's final comparison. Only such records are used unasked.
  bool is_confirmed = false;

  bool has_time() const { return fate <= Fate::Slow; }
};

}  // namespace bromide::tune
