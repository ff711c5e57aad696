// The calls into NVRTC, as requests and replies that can cross to another process. The worker
// program is built from this and nothing else of Bromide.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace bromide::toolchain {

using Message = std::vector<std::string>;

/// {kDescribe, library...} gives {kDone, the first that loads, its version, its capabilities...}.
inline constexpr const char* kDescribe = "describe";
/// {kCompile, library, source, option...} gives {kDone, PTX, cubin}.
inline constexpr const char* kCompile = "compile";
inline constexpr const char* kDone = "done";
/// Either may give {kFailed, how, the compiler's log}.
inline constexpr const char* kFailed = "failed";

Message serve_nvrtc(const Message& request);

/// Both fail, without a signal, once the other end of the socket is closed.
bool send_message(int socket, const Message& message);
std::optional<Message> receive_message(int socket);

}  // namespace bromide::toolchain
