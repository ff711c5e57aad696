// The interface that every device implements. It is asynchronous: blocking is a wait on top.
// Failures are thrown as RuntimeError or OutOfMemory; destructors never throw. All methods may be
// called from any thread.
#pragma once

#include <bromide/device.h>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "runtime/bundle.h"

namespace bromide::rt {

enum class MemoryKind : uint8_t {
  Device,
  Pinned,  // host memory that copies reach without staging
  Mapped,  // memory that kernels use, and that the host reaches through `Queue::map`
};

/// An allocation. Its owner waits for the work that uses it before destroying it.
class Memory {
 public:
  virtual ~Memory() = default;

  MemoryKind kind = MemoryKind::Device;
  size_t bytes = 0;
  uint64_t handle = 0;   // an address aligned to 256 unless it was lent, or a cl_mem
  void* host = nullptr;  // for pinned memory
  bool lent = false;     // the bytes between a buffer's elements are somebody else's
  /// The context's ticket for the last work on its main queue that uses the memory.
  mutable std::atomic<uint64_t> ticket{0};
};

/// A position in an allocation or, without one, in the host's address space.
struct Address {
  const Memory* memory = nullptr;
  int64_t offset = 0;

  static Address of_host(const void* pointer) {
    return {nullptr, static_cast<int64_t>(reinterpret_cast<uintptr_t>(pointer))};
  }
  /// Only for the host's own memory, and for devices whose handles are host addresses.
  char* pointer() const {
    const uint64_t base = memory != nullptr ? memory->handle : 0;
    return reinterpret_cast<char*>(static_cast<uintptr_t>(base + static_cast<uint64_t>(offset)));
  }
  Address operator+(int64_t bytes) const { return {memory, offset + bytes}; }
  bool on_host() const { return memory == nullptr; }
};

/// `rows` runs of `row_bytes`. With several rows, each pitch is at least `row_bytes`. At least one
/// end is on the device.
struct Copy {
  Address to, from;
  size_t row_bytes = 0;
  size_t rows = 1;
  size_t to_pitch = 0, from_pitch = 0;
};

class Context;
class Job;

/// A point in a queue, or the end of a job.
class Marker {
 public:
  virtual ~Marker() = default;
  virtual void wait() = 0;
  virtual bool reached() = 0;
  /// By the device's clock. Both markers are timed, reached, and of one device.
  virtual double seconds_since(Marker& /*earlier*/) { return 0; }
  virtual Job* as_job() { return nullptr; }
  /// Whether all that the context's main queue is given from now on comes after it.
  virtual bool precedes_queue_of(const Context& /*context*/) const { return false; }
};

/// An entry point. It is destroyed before its module.
class Kernel {
 public:
  virtual ~Kernel() = default;

  std::string_view name;  // for traces
  /// Of a kernel that reads textures: loads its other form, for a launch that can have no images.
  std::function<Kernel&()> without_textures;
};

/// A loaded unit. Whoever launched its kernels waits for them before destroying it.
class Module {
 public:
  virtual ~Module() = default;
  /// Throws if there is no such kernel, or if it cannot run blocks of `info.threads`.
  virtual std::unique_ptr<Kernel> kernel(const KernelInfo& info) = 0;
  /// What the driver built, if it can be loaded again as a Binary; else empty.
  virtual std::string binary() { return {}; }
};

struct LaunchArg {
  /// The size of the scalar in `bits`, which holds it in its first bytes; 0 for a buffer.
  uint8_t scalar_bytes = 0;
  uint64_t bits = 0;
  Address buffer;
};

struct Launch {
  Kernel* kernel = nullptr;
  int64_t grid[3] = {1, 1, 1};
  int64_t shared_bytes = 0;
  std::span<const LaunchArg> args;
  /// In a graph: the earlier launches that this one must follow.
  std::span<const int> after;
  /// In a graph of several runs: it may not start early, as a later call's first kernel could not.
  bool starts_run = false;
  /// For a hand-written kernel: the three sides of its blocks. Its OpenCL buffers have no offsets.
  const int* written_block = nullptr;
};

/// Launches recorded once and replayed at less cost.
class Graph {
 public:
  virtual ~Graph() = default;
  /// Gives later replays the arguments and grids of `launches`, which have the recorded kernels.
  virtual void update(std::span<const Launch> launches) = 0;
};

/// Work runs in the order in which it was queued. Host memory in a copy must be left alone until a
/// later marker is reached.
class Queue {
 public:
  virtual ~Queue() = default;
  virtual void copy(const Copy& copy) = 0;
  virtual void launch(const Launch& launch) = 0;
  virtual void replay(Graph& graph);
  virtual std::shared_ptr<Marker> mark(bool timed = false) = 0;
  /// Like `mark`, but it may reuse an untimed marker of this device that nobody else holds.
  virtual void mark_again(std::shared_ptr<Marker>& marker) { marker = mark(); }
  /// Later work waits for a marker of the same device.
  virtual void wait_for(Marker& marker) = 0;
  /// Makes sure that queued work starts without a further call.
  virtual void flush() {}
  virtual void finish() = 0;
  /// Waits for earlier work. Mapped memory is unmapped again before the device uses it.
  virtual void* map(const Memory& memory) = 0;
  virtual void unmap(const Memory& /*memory*/, void* /*pointer*/) {}
  /// Makes what kernels wrote to memory from `Device::wrap` visible to the host.
  virtual void publish(const Memory& /*memory*/) {}

  /// Of a caller's queue whose work is being recorded in a graph: a number for that capture.
  virtual std::optional<uint64_t> capture() const { return std::nullopt; }
  /// Under capture. `let_go(held)` is called once the graph and its runs are gone, or at once if
  /// this throws.
  virtual void tie_to_graph(void* held, void (*let_go)(void*)) { let_go(held); }
};

class Device {
 public:
  virtual ~Device() = default;
  virtual const DeviceInfo& info() const = 0;
  virtual std::unique_ptr<Memory> allocate(size_t bytes, MemoryKind kind) = 0;
  /// Only a `timed` queue need make timed markers.
  virtual std::unique_ptr<Queue> make_queue(bool timed) = 0;

  // A device that only copies overrides none of the rest.

  /// Whether copies reach this host memory without staging.
  virtual bool is_pinned(const void* /*host*/, size_t /*bytes*/) { return false; }
  /// Whether kernels can use this host memory where it is, at no loss of speed.
  virtual bool can_wrap(const void* /*host*/, size_t /*bytes*/) { return false; }
  /// Such memory as the device's, for one call.
  virtual std::unique_ptr<Memory> wrap(void* host, size_t bytes, bool written);
  /// The driver's own context, and a queue for one of the caller's.
  virtual void* native_context() { return nullptr; }
  virtual std::unique_ptr<Queue> borrow_queue(void* native);
  /// The size of a caller's cl_mem. Throws if it cannot be used.
  virtual size_t size_of_native(uint64_t /*handle*/) { return 0; }

  /// Whether `load` can take this code.
  virtual bool accepts(const Code& code) const;
  virtual std::unique_ptr<Module> load(const Code& code, bool strict_float);
  virtual bool has_textures() const { return false; }
  virtual bool has_graphs() const { return false; }
  virtual std::unique_ptr<Graph> record(std::span<const Launch> launches);
};

/// The code's bytes, checked so that no driver sees damage. Throws FileError.
std::string_view intact_bytes(const Code& code);

}  // namespace bromide::rt
