// Records and corrections as JSON. docs/tuning.md describes the form of a record.
#pragma once

#include "tune/records/correction.h"

namespace bromide::tune {

inline constexpr int kRecordFormatVersion = 1;

/// One line, without its end. Equal records give equal lines.
std::string json_of(const Record& record);
/// Throws FileError, saying what is wrong with it.
Record record_from_json(std::string_view line);

std::string json_of(const Correction& correction);
/// Throws FileError unless it is safe to evaluate.
Correction correction_from_json(std::string_view text);

/// From XGBoost's dump of a tree.
Correction::Tree tree_from_dump(std::string_view dump);

/// Sixteen hexadecimal digits.
std::string hex_of(uint64_t hash);

}  // namespace bromide::tune
