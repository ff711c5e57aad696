#pragma once

#include <string>

#include "compile/options.h"

namespace bromide::tune {
struct Result;
}

namespace bromide::cli {

struct Measurement {
  BenchmarkResult times;
  double argument_bytes = 0;
  double copy_bytes_per_second = 0;  // of the device; 0 if it has no such figure
};

/// The text of `--report`.
std::string report_json(const compile::Report& report, const Measurement* measurement = nullptr);

std::string report_json(const tune::Result& result);

}  // namespace bromide::cli
