// The arguments of one call, gathered from the command line.
#pragma once

#include <bromide/program.h>

#include <optional>
#include <string>
#include <vector>

#include "ir/pipeline.h"
#include "request.h"
#include "support/files.h"

namespace bromide::cli {

struct Argument {
  ProgramParameter parameter;
  RawBuffer buffer;
  CallArgument scalar;

  bool is(ProgramParameter::Kind kind) const { return parameter.kind == kind; }
};

struct Call {
  /// `pipeline` is null for a bundle.
  Call(const std::vector<ProgramParameter>& parameters, const ir::Pipeline* pipeline);

  /// Refers to the buffers here.
  std::vector<CallArgument> list() const;
  std::vector<Argument*> all(ProgramParameter::Kind kind);
  Argument* find(ProgramParameter::Kind kind, std::string_view name);
  /// "'a', 'b'", or "none".
  std::string names(ProgramParameter::Kind kind);
  /// Throws Error if an input or a parameter has no value.
  void require_arguments() const;
  /// Gives an input its buffer, with the constant mins and the innermost dimension that it
  /// declares.
  void bind(Argument& argument, RawBuffer buffer) const;

  const ir::Pipeline* pipeline;
  std::vector<Argument> arguments;
  int image_bits = 8;  // the most that an input image had
};

/// One `-i` or `-o`.
struct FileOption {
  Argument* argument = nullptr;  // null if no name was given
  std::string path;

  FileOption(Call& call, ProgramParameter::Kind kind, const std::string& text);
  bool is_archive() const;
};

/// Reads `-i` and `-p`. Inputs that are not given stay undefined.
void bind_inputs(Call& call, const Request& request);
/// Gives each undefined input seeded data. `size` replaces the estimates of the largest one.
void make_up_inputs(Call& call, const std::vector<int>& size);
/// The same, and gives the other parameters their estimates. Returns the sizes for the outputs.
std::vector<int> use_estimates(Call& call, const Request& request, std::vector<int> size);

/// Says which file each output goes to. Throws, before any work is done, if one cannot be written.
class OutputFiles {
 public:
  OutputFiles(Call& call, const Request& request);
  /// Once the outputs have their buffers.
  void check_formats() const;
  void write(FileTransaction& files) const;

 private:
  Call& call_;
  std::vector<FileOption> options_;
};

/// The buffer, or its one image if it is a batch of one, as networks give.
RawBuffer image_in(const RawBuffer& buffer);

}  // namespace bromide::cli
