// Running other programs. No shell is involved, so arguments stay text.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace bromide {

struct ProcessOptions {
  std::string input;                     // for its standard input
  std::vector<std::string> environment;  // "NAME=value" to set, or "NAME" to remove
  double timeout_seconds = 0;            // it is killed after this long; 0 for no limit
};

struct ProcessResult {
  int exit_code = -1;  // -1 if it did not exit by itself
  int signal = 0;
  bool timed_out = false;
  std::string output, errors;

  bool succeeded() const { return exit_code == 0; }
  /// "exited with status 1", "was ended by signal 11 (Segmentation fault)" or "timed out".
  std::string describe_end() const;
};

/// Runs `command[0]`, searched for in PATH, to its end. Throws Error if it cannot start.
ProcessResult run_process(const std::vector<std::string>& command,
                          const ProcessOptions& options = {});

/// Splits at spaces, honouring quotes and backslashes as a shell does. Nothing is expanded.
std::vector<std::string> split_command(std::string_view text);

/// The executable that `name` would run, or "".
std::string find_program(const std::string& name);

/// The variable's value, or "".
std::string environment(const char* name);

/// How many cores this process may run on.
int usable_cores();

}  // namespace bromide
