// Runs a kernel a block at a time, with a fibre for each thread, and checks every access.
#include <sys/mman.h>

#include <algorithm>
#include <cstring>

#include "fibre.h"
#include "standin.h"

namespace standin {
namespace {

constexpr int kMaxThreads = 1024;
constexpr size_t kStackBytes = (640 << 10) + 64;  // CUDA allows a thread 512 KiB
constexpr size_t kMaxParameterBytes = 4096;

struct Thread {
  enum class State : uint8_t { Ready, AtBarrier, AtWarp, Done };
  State state = State::Ready;
  Fibre fibre;
  Dim3 position{};
  int site = 0;
  unsigned mask = 0;
  bool orders_memory = false;
  Word value = 0;
  Word* values = nullptr;
  unsigned answer = 0;
};

/// Who last used a byte of shared memory, and when.
struct Use {
  uint32_t block_time = 0, warp_time = 0;
  int thread = 0;
};

char* stacks() {
  static void* const memory = mmap(nullptr, kMaxThreads * kStackBytes, PROT_READ | PROT_WRITE,
                                   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  require(memory != MAP_FAILED, kOutOfMemory, "there is no room for the threads' stacks");
  return static_cast<char*>(memory);
}

class Execution {
 public:
  explicit Execution(const Launch& launch)
      : launch_(launch),
        block_(*launch.function->module->block),
        threads_(launch.block.x * launch.block.y * launch.block.z),
        reads_(launch.shared_bytes),
        writes_(launch.shared_bytes) {
    for (const std::string& bytes : launch.parameters) {
      parameters_.push_back(const_cast<char*>(bytes.data()));
    }
    active = this;
    block_.block_size = launch.block;
    block_.grid_size = launch.grid;
    block_.barrier = [](int site, bool vote) { return active->barrier(site, vote); };
    block_.exchange = [](unsigned mask, Word value, Word* values, bool orders_memory) {
      return active->exchange(mask, value, values, orders_memory);
    };
    block_.access = [](const void* address, unsigned long bytes, bool is_write) {
      active->access(reinterpret_cast<uintptr_t>(address), bytes, is_write);
    };
    block_.fault = [](int error, const char* what) { active->fault(error, what); };
  }

  void run_block(Dim3 position) {
    block_.block = position;
    std::memset(block_.shared, kPoison, launch_.shared_bytes);
    ++block_time_;
    const Dim3 size = launch_.block;
    for (unsigned i = 0; i < threads_.size(); ++i) {
      threads_[i].state = Thread::State::Ready;
      threads_[i].position = {i % size.x, i / size.x % size.y, i / size.x / size.y};
      threads_[i].fibre.prepare(stacks_ + i * kStackBytes, kStackBytes,
                                [] { active->run_thread(); });
    }
    do {
      run_ready_threads();
    } while (release_warps() || release_barrier());
  }

 private:
  // These run on a thread's fibre.

  void run_thread() {
    launch_.function->kernel->call(parameters_.data());
    pause(Thread::State::Done);
  }

  unsigned pause(Thread::State state) {
    Thread& thread = threads_[current_];
    thread.state = state;
    thread.fibre.switch_to(scheduler_);
    return thread.answer;
  }

  void fault(int error, const char* what) {
    error_ = error;
    what_ = what;
    pause(Thread::State::Done);
  }

  int barrier(int site, bool vote) {
    threads_[current_].site = site;
    threads_[current_].value = vote ? 1 : 0;
    return static_cast<int>(pause(Thread::State::AtBarrier));
  }

  unsigned exchange(unsigned mask, Word value, Word* values, bool orders_memory) {
    if ((mask >> current_ % kWarpSize & 1) == 0)
      fault(kLaunchFailed, "a mask without its own lane");
    Thread& thread = threads_[current_];
    thread.mask = mask;
    thread.value = value;
    thread.values = values;
    thread.orders_memory = orders_memory;
    return pause(Thread::State::AtWarp);
  }

  void access(uintptr_t address, size_t bytes, bool is_write) {
    const auto shared = reinterpret_cast<uintptr_t>(block_.shared);
    if (Region{shared, kSharedBytes}.holds(address, 1)) {
      return access_shared(address - shared, bytes, is_write);
    }
    const Region stack{reinterpret_cast<uintptr_t>(stacks_) + current_ * kStackBytes, kStackBytes};
    if (stack.holds(address, bytes) || recent_.holds(address, bytes)) return;
    if (address < shared && address >= reinterpret_cast<uintptr_t>(&block_.fault + 1)) {
      fault(kIllegalAddress, "an access before the start of shared memory");
    }
    if (launch_.function->module->image.holds(address, bytes)) return;
    recent_ = region_at(address);
    if (recent_.holds(address, bytes)) return;
    fault(kIllegalAddress,
          is_write ? "a write outside any allocation" : "a read outside any allocation");
  }

  /// Two writes do not count as a race, since overlapping tiles write equal values.
  void access_shared(size_t offset, size_t bytes, bool is_write) {
    if (offset + bytes > launch_.shared_bytes) {
      fault(kIllegalAddress, "an access beyond the launch's shared memory");
    }
    const Use now{block_time_, warp_times_[current_ / kWarpSize], current_};
    const auto races = [&](const Use& use) {
      return use.block_time == now.block_time && use.thread != now.thread &&
             (use.thread / kWarpSize != now.thread / kWarpSize || use.warp_time == now.warp_time);
    };
    for (size_t i = offset; i < offset + bytes; ++i) {
      if (races(is_write ? reads_[i] : writes_[i])) {
        fault(kLaunchFailed, "a read and a write of shared memory with no barrier between them");
      }
      // Another thread's read stays on record, so that this thread's own write meets it.
      if (is_write || !races(reads_[i])) (is_write ? writes_ : reads_)[i] = now;
    }
  }

  // These run between the threads.

  [[noreturn]] void fail(int error, const char* what) const {
    const auto text = [](Dim3 d) {
      return std::to_string(d.x) + "," + std::to_string(d.y) + "," + std::to_string(d.z);
    };
    throw Failure{error, std::string(what) + " in " + launch_.function->name + ", block " +
                             text(block_.block) + ", thread " + text(block_.thread)};
  }

  /// The direction alternates, so that no result can rely on the threads' order.
  void run_ready_threads() {
    const int count = static_cast<int>(threads_.size());
    backwards_ = !backwards_;
    for (int i = 0; i < count; ++i) {
      current_ = backwards_ ? count - 1 - i : i;
      if (threads_[current_].state != Thread::State::Ready) continue;
      block_.thread = threads_[current_].position;
      scheduler_.switch_to(threads_[current_].fibre);
      if (error_ != 0) fail(error_, what_);
    }
  }

  bool release_lanes(size_t first, unsigned mask) {
    Word values[kWarpSize] = {};
    unsigned present = 0;
    for (size_t lane = 0; lane < kWarpSize && first + lane < threads_.size(); ++lane) {
      const Thread& thread = threads_[first + lane];
      if ((mask >> lane & 1) == 0 || thread.state == Thread::State::Done) continue;
      if (thread.state != Thread::State::AtWarp || thread.mask != mask) return false;
      values[lane] = thread.value;
      present |= 1U << lane;
    }
    for (size_t lane = 0; lane < kWarpSize; ++lane) {
      if ((present >> lane & 1) == 0) continue;
      Thread& thread = threads_[first + lane];
      std::copy_n(values, kWarpSize, thread.values);
      thread.answer = present;
      thread.state = Thread::State::Ready;
      if (thread.orders_memory) ++warp_times_[first / kWarpSize];
    }
    return true;
  }

  bool release_warps() {
    bool any = false;
    for (size_t i = 0; i < threads_.size(); ++i) {
      if (threads_[i].state != Thread::State::AtWarp) continue;
      any |= release_lanes(i - i % kWarpSize, threads_[i].mask);
    }
    return any;
  }

  bool release_barrier() {
    const Thread* first = nullptr;
    unsigned votes = 0;
    for (const Thread& thread : threads_) {
      if (thread.state == Thread::State::Done) continue;
      if (first == nullptr) first = &thread;
      block_.thread = thread.position;
      if (thread.state == Thread::State::AtWarp) fail(kLaunchFailed, "a warp that never meets");
      if (thread.site != first->site) fail(kLaunchFailed, "threads at different barriers");
      votes += static_cast<unsigned>(thread.value);
    }
    for (Thread& thread : threads_) {
      if (thread.state == Thread::State::AtBarrier) thread.state = Thread::State::Ready;
      thread.answer = votes;
    }
    ++block_time_;
    return first != nullptr;
  }

  static inline Execution* active = nullptr;

  const Launch& launch_;
  Block& block_;
  char* stacks_ = stacks();
  std::vector<Thread> threads_;
  std::vector<void*> parameters_;
  Fibre scheduler_;
  int current_ = 0;
  bool backwards_ = false;

  Region recent_;
  std::vector<Use> reads_, writes_;
  uint32_t block_time_ = 0;
  uint32_t warp_times_[kMaxThreads / kWarpSize] = {};

  int error_ = 0;
  const char* what_ = "";
};

}  // namespace

Launch::Launch(const Function& function, Dim3 grid, Dim3 block, unsigned shared_bytes,
               void** values)
    : function(&function), grid(grid), block(block), shared_bytes(shared_bytes) {
  const Kernel& kernel = *function.kernel;
  const uint64_t threads = uint64_t{block.x} * block.y * block.z;
  require(grid.x > 0 && grid.y > 0 && grid.z > 0 && threads > 0, kInvalidValue, "an empty launch");
  require(grid.x <= 0x7FFFFFFF && grid.y <= 65535 && grid.z <= 65535, kInvalidValue,
          "a grid beyond CUDA's limits");
  require(
      threads <= static_cast<uint64_t>(std::min(kernel.max_threads, kMaxThreads)) && block.z <= 64,
      kInvalidValue, "more threads than the kernel's launch bounds");
  require(shared_bytes <= static_cast<unsigned>(function.max_dynamic_shared), kInvalidValue,
          "more shared memory than the kernel's attribute allows");
  size_t total = 0;
  for (int i = 0; i < kernel.parameter_count; ++i) {
    const size_t bytes = kernel.parameter_bytes[i];
    parameters.emplace_back(static_cast<const char*>(values[i]), bytes);
    total = (total + bytes - 1) / bytes * bytes + bytes;
  }
  require(total <= kMaxParameterBytes, kInvalidValue, "more than 4 KiB of parameters");
}

void Launch::operator()() const {
  Execution execution(*this);
  // Last block first, which is the order that a kernel is least likely to get away with relying on.
  for (unsigned z = grid.z; z-- > 0;) {
    for (unsigned y = grid.y; y-- > 0;) {
      for (unsigned x = grid.x; x-- > 0;) execution.run_block({x, y, z});
    }
  }
}

}  // namespace standin
