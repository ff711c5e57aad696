#include "tune/records/correction.h"

#include <cmath>

#include "autoschedule/gpu_timing.h"

namespace bromide::tune {

std::vector<float> Correction::features(const Answer& answer, double predicted_us,
                                        const std::vector<double>& measures) const {
  std::vector<double> traits = autoschedule::traits_of(measures, predicted_us);
  if (traits.empty()) {
    traits = {predicted_us};
    // Rates mean the same in kernels of any size.
    for (const double measure : measures)
      traits.insert(traits.end(), {measure, measure / predicted_us});
  }
  std::vector<float> row(traits.begin(), traits.end());
  for (const std::string& knob : knobs) {
    const auto found = answer.find(knob);
    row.push_back(found != answer.end() ? static_cast<float>(found->second) : NAN);
  }
  for (float& value : row) value = std::isinf(value) ? NAN : value;
  return row;
}

double Correction::corrected(const Answer& answer, double predicted_us,
                             const std::vector<double>& measures) const {
  if (measures.size() != measure_count || !(predicted_us > 0)) return predicted_us;
  const std::vector<float> row = features(answer, predicted_us, measures);
  double logarithm = trust * std::log(predicted_us);
  for (const Tree& tree : trees) {
    const Node* node = tree.data();
    while (node->feature >= 0) {
      const float value = row[node->feature];
      node = &tree[std::isnan(value)     ? node->missing
                   : value < node->value ? node->below
                                         : node->above];
    }
    logarithm += node->value;
  }
  return std::exp(logarithm);
}

}  // namespace bromide::tune
