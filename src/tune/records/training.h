// Learning a Correction from records, with XGBoost, which is loaded when first needed.
#pragma once

#include "tune/records/correction.h"

namespace bromide::tune {

/// Empty if XGBoost is there. BROMIDE_XGBOOST may name its library.
const std::string& why_no_xgboost();

/// Whether a record can be learnt from: it is a kernel's proper time beside a prediction.
bool is_instructive(const Record& record);

/// From instructive records of one device and one kind of decision. Nothing if they are too few.
/// Throws Error if XGBoost is missing.
std::optional<Correction> train_correction(std::vector<const Record*> records);

/// How well a model orders the measured alternatives of each kernel, averaged over the workloads.
struct RankingQuality {
  double pairs_in_order = 0;  // of those whose times differ by more than noise
  double pick_over_best = 0;  // the time of the one that it ranks first; a geometric mean
};

struct Validation {
  int workloads = 0, kernels = 0;
  RankingQuality analytic, learned;
};

/// Judges each workload by a correction that has seen neither it nor any kernel of it. With one
/// workload, each of its kernels takes that role. Nothing if there is too little to leave any out.
std::optional<Validation> validate_correction(const std::vector<const Record*>& records);

}  // namespace bromide::tune
