// Programs that build against Halide 21 and against Bromide, and whose results must agree.
#pragma once

#include <functional>
#include <string>
#include <vector>

namespace programs {

enum class Runs { Once, OnCpuAndGpu, OnGpu };
using Program = void (*)(const Halide::Target&);
bool enrol(const char* name, Runs runs, Program program);

/// Integers must be equal, unless they get a tolerance for having been floats. A tolerance is a
/// share of the largest value; that of floats is at least 1e-5.
void keep(const std::string& name, const Halide::Buffer<>& result, double tolerance = 0);
void keep(const std::string& name, const Halide::Realization& results, double tolerance = 0);
void keep_text(const std::string& name, const std::string& text);
/// Keeps whether `attempt` throws.
void keep_refusal(const std::string& name, const std::function<void()>& attempt);

/// The same on every machine. Integers lie in [0, limit), and floats in [0, 1).
Halide::Buffer<> noise(Halide::Type type, const std::vector<int>& extents, int limit = 256,
                       unsigned seed = 1);
/// A file in a folder that is removed at the end.
std::string scratch_path(const std::string& name);

}  // namespace programs

#define PROGRAM(name, runs)                                                   \
  void name(const Halide::Target&);                                           \
  const bool has_##name = programs::enrol(#name, programs::Runs::runs, name); \
  void name([[maybe_unused]] const Halide::Target& target)

#define KEEP_NUMBER(...) programs::keep_text(#__VA_ARGS__, std::to_string(__VA_ARGS__))
#define KEEP_REFUSAL(...) programs::keep_refusal(#__VA_ARGS__, [&] { __VA_ARGS__; })
