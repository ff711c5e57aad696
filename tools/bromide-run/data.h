// A call's arguments, from files and flags and back to files.
#pragma once

#include <bromide/program.h>

#include "flags.h"

namespace bromide::runner {

class CallData {
 public:
  /// Reads or makes up the inputs, and allocates the outputs.
  CallData(const Program& program, const Flags& flags);
  CallData(const CallData&) = delete;

  const std::vector<CallArgument>& arguments() const { return arguments_; }
  /// From now on every call uploads the inputs and downloads the outputs.
  void lend_buffers();
  /// Brings the outputs to the host.
  void fetch() const;
  /// Writes all the files or none.
  void save() const;

 private:
  struct OutputFile {
    std::string path;
    std::optional<size_t> parameter;  // none for an archive of all outputs
  };

  std::optional<size_t> find(std::string_view name, ProgramParameter::Kind kind) const;
  std::pair<std::optional<size_t>, std::string> split(const std::string& flag,
                                                      ProgramParameter::Kind kind) const;
  void read_input(const std::string& flag);
  void set_parameter(const std::string& flag);
  void plan_output(const std::string& flag);

  const std::vector<ProgramParameter>& parameters_;
  std::vector<RawBuffer> buffers_;
  std::vector<CallArgument> arguments_;
  std::vector<OutputFile> files_;
};

}  // namespace bromide::runner
