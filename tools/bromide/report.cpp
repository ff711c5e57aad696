#include "report.h"

#include <bromide/tune.h>

#include <nlohmann/json.hpp>

namespace bromide::cli {

std::string report_json(const compile::Report& report, const Measurement* measurement) {
  using Json = nlohmann::ordered_json;
  Json json;
  json["target"] = report.target;
  json["device"] = report.device;
  json["kernels"] = report.kernels;
  json["compiled"] = report.compiled;
  json["device_bytes"] = report.device_bytes;
  Json& ms = json["ms"];
  ms["schedule"] = report.schedule_ms;
  ms["lower"] = report.lower_ms;
  ms["compile"] = report.compile_ms;
  ms["device_init"] = report.device_init_ms;
  ms["load"] = report.load_ms;
  ms["first_result"] = report.first_result_ms;
  if (measurement != nullptr) {
    json["us_per_run"] = measurement->times.us_per_run;
    json["best_us_per_run"] = measurement->times.best_us_per_run;
    json["runs"] = measurement->times.runs;
    json["argument_bytes"] = static_cast<int64_t>(measurement->argument_bytes);
    json["copy_bytes_per_second"] = measurement->copy_bytes_per_second;
    Json& kernels = json["per_kernel"] = Json::array();
    for (const KernelTime& time : measurement->times.kernels) {
      Json& kernel = kernels.emplace_back();
      kernel["label"] = time.label;
      kernel["us"] = time.us;
      kernel["launches"] = time.launches;
      kernel["blocks"] = time.blocks;
      kernel["threads"] = time.threads;
      kernel["shared_bytes"] = time.shared_bytes;
    }
  }
  // Names are the user's text, which need not be valid UTF-8.
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + '\n';
}

std::string report_json(const tune::Result& result) {
  using Json = nlohmann::ordered_json;
  const tune::Status& status = result.status;
  Json json{{"device", result.device},       {"kernels", result.kernels.size()},
            {"us_per_run", result.tuned_us}, {"untuned_us", result.untuned_us},
            {"before_us", result.before_us}, {"seconds", status.seconds},
            {"trials", status.trials},       {"slow", status.slow},
            {"wrong", status.wrong},         {"failed", status.failed},
            {"crashed", status.crashed},     {"hung", status.hung},
            {"resumed", status.resumed}};
  for (const tune::KernelResult& kernel : result.kernels) {
    json["per_kernel"].push_back({{"label", kernel.label},
                                  {"us", kernel.us},
                                  {"untuned_us", kernel.untuned_us},
                                  {"tried", kernel.tried},
                                  {"configuration", kernel.configuration}});
  }
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + '\n';
}

}  // namespace bromide::cli
