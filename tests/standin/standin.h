// The parts of the stand-in CUDA driver. One lock, taken at each entry point, guards them all.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "abi.h"

namespace standin {

enum Status {
  kSuccess = 0,
  kInvalidValue = 1,
  kOutOfMemory = 2,
  kNotInitialized = 3,
  kInvalidDevice = 101,
  kInvalidImage = 200,
  kInvalidContext = 201,
  kNoBinaryForGpu = 209,
  kUnsupportedPtx = 222,
  kInvalidHandle = 400,
  kNotFound = 500,
  kNotReady = 600,
  kIllegalAddress = 700,
  kMisalignedAddress = 716,
  kLaunchFailed = 719,
  kCaptureUnsupported = 900,
  kUnknown = 999,
};

/// Thrown within the driver, and returned from the entry point.
struct Failure {
  int status;
  std::string what;
};

inline void require(bool holds, int status, const char* otherwise) {
  if (!holds) throw Failure{status, otherwise};
}

/// Fresh device memory and shared memory hold this, which is a NaN in every float type.
inline constexpr unsigned char kPoison = 0xFF;

/// The environment variable STANDIN_CUDA_`name`, read anew each time.
int64_t setting(const char* name, int64_t fallback);

// ---- memory.cpp ----

struct Region {
  uintptr_t start = 0;
  size_t bytes = 0;
  bool on_device = false;

  bool holds(uintptr_t address, size_t count) const {
    return address >= start && count <= bytes && address - start <= bytes - count;
  }
};

int64_t total_memory();
void* allocate(size_t bytes, bool on_device);
void release(uintptr_t start, bool on_device);
/// The device or pinned allocation that `address` lies in, or an empty region.
Region region_at(uintptr_t address);

struct CopyEnd {
  uintptr_t address = 0;
  size_t pitch = 0;
  bool on_device = false;
};

/// Checks a copy now, and returns the work of doing it.
std::function<void()> plan_copy(CopyEnd to, CopyEnd from, size_t row_bytes, size_t rows);

// ---- module.cpp ----

struct Module;

struct Function {
  const Module* module = nullptr;
  std::string name;
  const Kernel* kernel = nullptr;
  int max_dynamic_shared = 48 * 1024;
};

struct Module {
  explicit Module(const void* image);
  ~Module();
  Function& function(const std::string& name);

  int file = -1;
  void* library = nullptr;
  Block* block = nullptr;
  Region image;  // where it is loaded, constants included
  std::map<std::string, Function> functions;
};

int max_shared_bytes();

// ---- launch.cpp ----

/// It has its own copy of the parameters, and is within CUDA's limits.
class Launch {
 public:
  Launch(const Function& function, Dim3 grid, Dim3 block, unsigned shared_bytes, void** parameters);
  /// Throws Failure if the kernel misbehaves.
  void operator()() const;

  const Function* function;
  Dim3 grid, block;
  unsigned shared_bytes;
  std::vector<std::string> parameters;
};

// ---- queue.cpp ----

struct Stream;

/// The work that a stream had been given at some moment.
struct Position {
  Stream* stream = nullptr;
  uint64_t count = 0;

  bool reached() const;
  /// Does that work and what it waits for, but nothing else. As all work is put off until then, a
  /// missing dependency gives a wrong result every time.
  void reach() const;
};

/// Streams are never freed, as their work outlives them.
Stream* make_stream();
/// Null is the default stream.
Position enqueue(Stream* stream, std::function<void()> work);
Position end_of(Stream* stream);
void finish_all_streams();
/// Does the next piece of work of one of the streams that have any.
void advance_a_stream(size_t choice);

struct Graph {
  struct Node {
    Launch launch;
    std::vector<size_t> dependencies;
  };
  std::vector<Node> nodes;
  Position last_launch;
  std::vector<std::shared_ptr<void>> user_objects;

  /// In an order as far from that of `nodes` as the dependencies allow.
  void launch(Stream* stream);
};

}  // namespace standin
