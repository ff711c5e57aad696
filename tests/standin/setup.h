// Pointing Bromide at the stand-in CUDA driver.
#pragma once

#include <string>
#include <vector>

namespace standin {

/// "BROMIDE_CUDA_DRIVER=..." and "BROMIDE_CUDA_COMPILER=...", for a child process.
std::vector<std::string> environment();

/// Sets those here. It must come before the first use of CUDA: a process has one driver.
void enable();

/// False on a machine with an NVIDIA GPU, unless BROMIDE_TEST_CUDA is `standin`.
bool is_preferred();

/// How often this process has called a driver function, such as "cuGraphLaunch".
int call_count(const char* function);

}  // namespace standin
