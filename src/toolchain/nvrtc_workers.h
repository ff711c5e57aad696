// NVRTC sometimes crashes or never finishes, so it runs in processes of its own. They start from a
// program that this library carries, serve one request at a time, and leave when idle.
#pragma once

#include "toolchain/nvrtc_service.h"

namespace bromide::toolchain {

/// {kLost, how} is the reply if the worker died or used up its time.
inline constexpr const char* kLost = "lost";

/// `seconds` are of processor time. Where the system forbids starting a worker, the request is
/// served in this process, without a limit.
Message ask_nvrtc_worker(const Message& request, double seconds);

}  // namespace bromide::toolchain
