// Reads `.pipe` and `.sched` text. A mistake is a CompileError that gives file:line:column and
// shows the line; a file that cannot be read is a FileError.
#pragma once

#include <map>
#include <string>
#include <string_view>

#include "ir/directive.h"
#include "ir/pipeline.h"

namespace bromide::text {

inline constexpr int kFormatVersion = 1;

inline constexpr size_t kMaxTextBytes = size_t{256} << 20;
inline constexpr int kMaxNesting = 200;
inline constexpr int kMaxStatements = 500000;
/// The operations of all statements together; a `let` counts again in each statement that uses it.
inline constexpr int kMaxOperations = 4000000;

struct Document {
  ir::Pipeline pipeline;  // it keeps the inputs, parameters and Funcs that no output uses
  ir::Schedule schedule;
};

/// How ONNX models are imported; see network::Options.
struct NetworkSettings {
  bool half = false;
  std::map<std::string, int64_t> sizes;  // only for a model that is loaded alone
};

/// `path` is only for messages. No file is touched, so a constant cannot name an `.npy`.
Document parse(std::string_view text, const std::string& path = "<text>");
/// A `.pipe` file, or an `.onnx` one.
Document load(const std::string& path, const NetworkSettings& networks = {});

/// `pipeline` tells parameters, sizes and domains from Vars.
ir::Schedule parse_schedule(std::string_view text, const ir::Pipeline& pipeline,
                            const std::string& path = "<text>");
ir::Schedule load_schedule(const std::string& path, const ir::Pipeline& pipeline);

}  // namespace bromide::text
