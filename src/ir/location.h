#pragma once

#include <memory>
#include <string>

namespace bromide::ir {

struct SourceFile {
  std::string path;
  std::string text;
};

/// Where a statement was written. It is no part of a pipeline's identity.
struct Location {
  std::shared_ptr<const SourceFile> file;  // null for pipelines built in C++
  size_t offset = 0;

  bool operator==(const Location&) const { return true; }
};

/// "file:line:column: message", then the line with a caret; or just the message without a file.
std::string located(const Location& location, const std::string& message);

/// Throws a CompileError with the located message.
[[noreturn]] void fail_at(const Location& location, const std::string& message);

}  // namespace bromide::ir
