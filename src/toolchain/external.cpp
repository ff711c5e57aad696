#include <bromide/error.h>

#include "support/files.h"
#include "support/process.h"
#include "support/text.h"
#include "toolchain/toolchain.h"

namespace bromide::toolchain {
namespace {

class ExternalCompiler : public KernelCompiler {
 public:
  ExternalCompiler(std::vector<std::string> command, std::string extension)
      : command_(std::move(command)), extension_(std::move(extension)) {}

  std::string identity() const override { return "external " + command_identity(command_); }

  Output compile(const Job& job) const override {
    const TemporaryFolder folder;
    const std::string source = folder.file("kernels" + extension_);
    const std::string binary = folder.file("kernels.bin");
    write_file_atomically(source, job.source, Durability::Unsynced);
    std::vector<std::string> command = command_;
    command.insert(command.end(),
                   {source, binary, job.architecture, job.strict_float ? "strict" : "fast"});
    const ProcessResult result = run_process(command);
    const std::string log = result.errors + result.output;
    if (!result.succeeded()) compiler_failed(command_[0], result.describe_end(), log);
    Output output{try_read_file(binary).value_or(""), try_read_file(binary + ".ptx").value_or("")};
    if (output.binary.empty() && output.ptx.empty()) {
      compiler_failed(command_[0], "wrote nothing to the path in its second argument", log);
    }
    return output;
  }

 private:
  std::vector<std::string> command_;
  std::string extension_;
};

}  // namespace

CompilerHandle external_compiler(const std::string& command, const std::string& extension) {
  std::vector<std::string> words = split_command(command);
  if (words.empty() || find_program(words[0]).empty()) {
    throw CompileError(concat("the kernel compiler `", command, "` is not a program that can run"));
  }
  return std::make_shared<ExternalCompiler>(std::move(words), extension);
}

std::string command_identity(const std::vector<std::string>& command) {
  std::string identity;
  for (const std::string& word : command) {
    const auto status = file_status(&word == &command[0] ? find_program(word) : word);
    identity += concat(word.size(), ":", word, " ");
    if (status && !status->is_folder) identity += concat(status->bytes, "@", status->modified_ns);
  }
  return identity;
}

void compiler_failed(const std::string& compiler, const std::string& how, const std::string& log) {
  constexpr size_t kShownBytes = 4000;
  throw CompileError(concat("the kernel compiler '", compiler, "' ", how, log.empty() ? "." : ":\n",
                            log.substr(0, kShownBytes), log.size() > kShownBytes ? "..." : ""));
}

}  // namespace bromide::toolchain
