#include "runtime/context.h"

#include <bromide/error.h>
#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <cctype>
#include <mutex>
#include <thread>

#include "runtime/background.h"
#include "runtime/devices/drivers.h"
#include "runtime/trace.h"
#include "support/process.h"
#include "support/text.h"

namespace bromide {
namespace rt {
namespace {

struct Driver {
  const char* name;
  const char* selector;  // the environment variable
  std::vector<DeviceInfo> (*find)();
  std::unique_ptr<Device> (*open)(const DeviceInfo&, void* context);
  int (*device_of)(void* context);
};
constexpr Driver kDrivers[kBackends] = {
    {"cpu", nullptr, find_cpu_devices, open_cpu_device, nullptr},
    {"cuda", "BROMIDE_CUDA_DEVICE", find_cuda_devices, open_cuda_device, cuda_device_of},
    {"opencl", "BROMIDE_OPENCL_DEVICE", find_opencl_devices, open_opencl_device, opencl_device_of},
};

struct BackendState {
  std::mutex find_mutex, open_mutex;
  std::atomic<const BackendStatus*> status{nullptr};
  std::atomic<Context*> context{nullptr};
  std::atomic<bool> started{false}, forked{false};
  std::atomic<int64_t> memory_limit{0}, pinned_limit{0};
  void* callers_context = nullptr;  // guarded by `open_mutex`
  StartTimes times;
};
constinit BackendState states[kBackends];

size_t index_of(Backend backend) {
  if (static_cast<int>(backend) >= kBackends) throw RuntimeError("there is no such back end");
  return static_cast<size_t>(backend);
}

void refuse_if_forked(Backend backend) {
  if (!states[index_of(backend)].forked) return;
  throw RuntimeError(concat(backend_name(backend),
                            " cannot be used in a process that was forked after its driver "
                            "started; fork earlier, or spawn a new process"));
}

void note_driver_start(Backend backend) {
  [[maybe_unused]] static const int registered = pthread_atfork(nullptr, nullptr, [] {
    for (BackendState& state : states) state.forked = state.started.load();
  });
  if (backend != Backend::Cpu) states[index_of(backend)].started = true;
}

/// Pinned memory cannot be paged out, so much of it starves the rest of the machine.
int64_t usual_pinned_limit() {
  return int64_t{sysconf(_SC_PHYS_PAGES)} * sysconf(_SC_PAGESIZE) / 4;
}

std::string lower_case(std::string text) {
  for (char& letter : text) letter = static_cast<char>(std::tolower(static_cast<uint8_t>(letter)));
  return text;
}

int select_device(const std::vector<DeviceInfo>& devices, const char* selector) {
  const std::string wanted = selector != nullptr ? environment(selector) : "";
  if (wanted.empty()) {
    // A card with memory of its own is faster than a GPU inside the processor.
    const auto merit = [](const DeviceInfo& device) {
      return device.kind != DeviceInfo::Kind::Gpu ? 0 : device.shares_host_memory ? 1 : 2;
    };
    int best = 0;
    for (const DeviceInfo& device : devices) {
      if (merit(device) > merit(devices[best])) best = device.index;
    }
    return best;
  }
  for (const DeviceInfo& device : devices) {
    if (wanted == concat(device.index)) return device.index;
  }
  const bool is_index = wanted.size() <= 2 && wanted.find_first_not_of("0123456789") == wanted.npos;
  for (const DeviceInfo& device : devices) {
    const std::string text = lower_case(concat(device.name, " ", device.vendor));
    if (!is_index && text.find(lower_case(wanted)) != text.npos) return device.index;
  }
  const auto describe = [](const DeviceInfo& d) { return concat(d.index, " (", d.name, ")"); };
  throw RuntimeError(concat(selector, "=", wanted, " matches no device; there are ",
                            join(devices, ", ", describe)));
}

}  // namespace

StartTimes& start_times(Backend backend) { return states[index_of(backend)].times; }

bool has_memory_limit(Backend backend) { return states[index_of(backend)].memory_limit > 0; }

/// Tells the context how far its queue has come, which spares buffers a wait for later work.
class Context::TicketMarker final : public Marker {
 public:
  explicit TicketMarker(Context& context)
      : context_(context), ticket_(context.issued_), marker_(context.queue().mark()) {}

  void wait() override {
    marker_->wait();
    context_.note_finished(ticket_);
  }
  bool reached() override {
    if (!marker_->reached()) return false;
    context_.note_finished(ticket_);
    return true;
  }
  bool precedes_queue_of(const Context& context) const override { return &context == &context_; }

 private:
  Context& context_;
  uint64_t ticket_;
  std::shared_ptr<Marker> marker_;
};

Context::Context(std::unique_ptr<Device> device)
    : device_(std::move(device)),
      pool_(*device_, open_queue(QueueRole::Main), MemoryKind::Device, info().memory_bytes),
      pinned_pool_(*device_, open_queue(QueueRole::Main), MemoryKind::Pinned,
                   usual_pinned_limit()) {}

Context* Context::if_open(Backend backend) { return states[index_of(backend)].context; }

Context& Context::of(Backend backend) {
  if (Context* open = if_open(backend)) return *open;
  device_info(backend);
  refuse_if_forked(backend);
  BackendState& state = states[index_of(backend)];
  const std::lock_guard lock(state.open_mutex);
  if (state.context == nullptr) {
    const TimeTotal::Scope timing(state.times.context);
    auto* context =
        new Context(kDrivers[index_of(backend)].open(device_info(backend), state.callers_context));
    context->pinned_pool_.set_limit(state.pinned_limit);
    context->pool_.set_limit(state.memory_limit);
    state.context = context;
  }
  return *state.context;
}

void Context::finish_all() {
  for (BackendState& state : states) {
    Context* context = state.context;
    if (context == nullptr) continue;
    // An exiting thread has lost its thread-local objects, which an OpenCL driver may still use.
    try {
      if (context->info().backend == Backend::OpenCL) {
        std::thread([context] { context->finish_quietly(); }).join();
        continue;
      }
    } catch (const std::system_error&) {
      // This thread will have to do.
    }
    context->finish_quietly();
  }
}

Queue& Context::open_queue(QueueRole role) {
  const auto index = static_cast<size_t>(role);
  const std::lock_guard lock(mutex_);
  if (open_[index] == nullptr) {
    queues_[index] = device_->make_queue(is_tracing());
    traced_[index] = make_traced(*queues_[index], info(), role);
    open_[index] = queues_[index].get();
  }
  return *queues_[index];
}

Queue& Context::queue(QueueRole role) {
  refuse_if_forked(info().backend);
  Queue* queue = open_[static_cast<size_t>(role)];
  if (queue == nullptr) queue = &open_queue(role);
  return is_tracing() ? *traced_[static_cast<size_t>(role)] : *queue;
}

MemoryPool& Context::pinned_pool() {
  refuse_if_forked(info().backend);
  return pinned_pool_;
}

MemoryPool& Context::pool() {
  refuse_if_forked(info().backend);
  return pool_;
}

void Context::finish() {
  const uint64_t ticket = issued_;
  queue().finish();
  note_finished(ticket);
}

void Context::finish_quietly() noexcept {
  for (int tries = 0; tries < 4; ++tries) {
    try {
      return finish();
    } catch (const std::exception&) {
      // A device that keeps failing runs nothing more, which is all that the caller needs.
    }
  }
}

std::shared_ptr<Marker> Context::end_of_queue() { return std::make_shared<TicketMarker>(*this); }

void Context::note_finished(uint64_t ticket) {
  uint64_t known = finished_;
  while (known < ticket && !finished_.compare_exchange_weak(known, ticket)) {
  }
}

}  // namespace rt

const char* backend_name(Backend backend) { return rt::kDrivers[rt::index_of(backend)].name; }

const BackendStatus& backend_status(Backend backend) {
  rt::BackendState& state = rt::states[rt::index_of(backend)];
  if (const BackendStatus* known = state.status) return *known;
  rt::refuse_if_forked(backend);
  const std::lock_guard lock(state.find_mutex);
  if (state.status == nullptr) {
    const rt::TimeTotal::Scope timing(state.times.driver);
    const rt::Driver& driver = rt::kDrivers[rt::index_of(backend)];
    auto status = std::make_unique<BackendStatus>();
    status->backend = backend;
    rt::note_driver_start(backend);
    try {
      status->devices = driver.find();
      status->selected = rt::select_device(status->devices, driver.selector);
    } catch (const RuntimeError& error) {
      status->unavailable = error.what();
    }
    state.status = status.release();
  }
  return *state.status;
}

const DeviceInfo& device_info(Backend backend) {
  const BackendStatus& status = backend_status(backend);
  if (!status.available()) {
    throw RuntimeError(concat(backend_name(backend), " is unavailable: ", status.unavailable));
  }
  return status.devices[status.selected];
}

Backend best_backend() {
  for (const Backend backend : {Backend::Cuda, Backend::OpenCL}) {
    if (backend_status(backend).available() && device_info(backend).kind == DeviceInfo::Kind::Gpu) {
      return backend;
    }
  }
  return Backend::Cpu;
}

void wake_device(Backend backend) {
  if (backend == Backend::Cpu || rt::Context::if_open(backend) != nullptr) return;
  rt::run_in_background([backend] { rt::Context::of(backend); });
}

void set_device_memory_limit(Backend backend, int64_t bytes) {
  rt::BackendState& state = rt::states[rt::index_of(backend)];
  const std::lock_guard lock(state.open_mutex);
  state.memory_limit = bytes;
  if (rt::Context* context = state.context) context->pool().set_limit(bytes);
}

void set_pinned_memory_limit(Backend backend, int64_t bytes) {
  rt::BackendState& state = rt::states[rt::index_of(backend)];
  const std::lock_guard lock(state.open_mutex);
  state.pinned_limit = bytes;
  if (rt::Context* context = state.context) context->pinned_pool().set_limit(bytes);
}

void release_unused_memory(Backend backend) {
  rt::Context* context = rt::Context::if_open(backend);
  if (context == nullptr) return;
  context->stream_scratch().forget_dead_graphs();
  context->stream_scratch().release();
  context->pool().trim();
  context->pinned_pool().trim();
}

void use_context(Backend backend, void* context) {
  if (backend == Backend::Cpu || context == nullptr) {
    throw RuntimeError("use_context needs a CUcontext for CUDA or a cl_context for OpenCL");
  }
  const BackendStatus& status = backend_status(backend);
  if (status.devices.empty()) device_info(backend);
  rt::BackendState& state = rt::states[rt::index_of(backend)];
  {
    const std::lock_guard lock(state.open_mutex);
    if (rt::Context* open = state.context) {
      if (open->device().native_context() == context) return;
      throw RuntimeError(concat("Bromide already has a context for ", backend_name(backend),
                                "; call use_context before loading a program or using the device"));
    }
    const int index = rt::kDrivers[rt::index_of(backend)].device_of(context);
    // Others may hold references into the old status, so both are kept.
    if (index != status.selected) state.status = new BackendStatus{backend, status.devices, index};
    state.callers_context = context;
  }
  rt::Context::of(backend);
}

void* native_context(Backend backend) { return rt::Context::of(backend).device().native_context(); }

}  // namespace bromide
