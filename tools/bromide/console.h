// What the command shows while it works.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "support/decimals.h"

namespace bromide::cli {

/// To standard output.
void print(const std::string& text);
/// Throws FileError if anything printed was lost.
void flush_output();

/// "48 KiB", "1.5 GiB"
std::string bytes_text(double bytes);
std::string pad_left(const std::string& text, size_t width);

/// A status line on standard error, shown only on a terminal and once work has taken a moment.
class Progress {
 public:
  Progress();
  ~Progress();

  /// An empty activity hides the line, and has done so on return.
  void show(const std::string& activity);
  /// Writes a line to standard error, clear of the status line.
  void say(const std::string& line);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace bromide::cli
