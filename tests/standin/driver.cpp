// A CUDA driver that runs kernels on the CPU, for tests. docs/development.md lists its settings.
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <mutex>
#include <random>
#include <set>
#include <thread>
#include <utility>

#include "standin.h"

namespace standin {

int64_t setting(const char* name, int64_t fallback) {
  const char* text = std::getenv((std::string("STANDIN_CUDA_") + name).c_str());
  return text != nullptr && *text != '\0' ? std::atoll(text) : fallback;
}

namespace {

using Clock = std::chrono::steady_clock;
using Address = uintptr_t;

struct Capture {
  uint64_t id = 0;
  Graph* graph = nullptr;
};

struct Driver {
  std::map<Stream*, Capture> captures;
  uint64_t captures_begun = 0;
  std::mutex mutex;
  bool initialized = false;
  int lasting_error = 0;
  std::map<std::string, int> calls;
  std::set<const void*> handles;
  std::minstd_rand random;
};

Driver& driver() {
  static auto* const instance = new Driver;
  return *instance;
}

thread_local int contexts_pushed = 0;
constexpr int kRelaxed = 2;
thread_local int capture_mode = 0;

template <typename T>
T* keep(T* handle) {
  driver().handles.insert(handle);
  return handle;
}

template <typename T>
T& live(T* handle) {
  require(driver().handles.contains(handle), kInvalidHandle,
          "a handle that is not, or no longer, valid");
  return *handle;
}

template <typename T>
void destroy(T* handle) {
  driver().handles.erase(&live(handle));
  delete handle;
}

/// Of all that CUDA can capture, the stand-in takes only launches.
Stream* live_stream(Stream* stream) {
  require(!driver().captures.contains(stream), kCaptureUnsupported, "the stream is capturing");
  return reinterpret_cast<Address>(stream) <= 2 ? stream : &live(stream);
}

/// Every capture is a global one.
void refuse_if_unsafe() {
  require(driver().captures.empty() || capture_mode == kRelaxed, kCaptureUnsupported,
          "a call that is unsafe during a capture");
}

// The layouts of CUDA_MEMCPY2D and CUDA_KERNEL_NODE_PARAMS_v1.
struct Copy2D {
  struct End {
    size_t x_bytes, y;
    int memory_type;
    Address host, device;
    void* array;
    size_t pitch;

    CopyEnd resolved() const {
      require(memory_type == 1 || memory_type == 2, kInvalidValue, "an unsupported memory type");
      return {(memory_type == 1 ? host : device) + y * pitch + x_bytes, pitch, memory_type == 2};
    }
  } from, to;
  size_t row_bytes, rows;
};

struct NodeParameters {
  Function* function;
  Dim3 grid, block;
  unsigned shared_bytes;
  void** parameters;
  void** extra;

  Launch launch() const { return {live(function), grid, block, shared_bytes, parameters}; }
};

struct Event {
  bool timed = true;
  Position position;
  bool asked = false;
  std::shared_ptr<Clock::time_point> time;
};

// ---- The device ----

void cuInit(unsigned /*flags*/) {
  if (!driver().initialized) {
    std::this_thread::sleep_for(std::chrono::milliseconds(setting("START_MS", 0)));
  }
  driver().initialized = true;
}
void cuDriverGetVersion(int* version) { *version = static_cast<int>(setting("VERSION", 13000)); }
void cuGetErrorString(int status, const char** text) {
  switch (status) {
    case kInvalidValue: *text = "invalid argument"; break;
    case kOutOfMemory: *text = "out of memory"; break;
    case 100: *text = "no CUDA-capable device is detected"; break;
    case kNoBinaryForGpu: *text = "no kernel image is available for execution on the device"; break;
    case kUnsupportedPtx: *text = "the PTX was compiled with an unsupported toolchain"; break;
    case kIllegalAddress: *text = "an illegal memory access was encountered"; break;
    case kMisalignedAddress: *text = "misaligned address"; break;
    case kLaunchFailed: *text = "unspecified launch failure"; break;
    default: *text = "an error of the stand-in driver";
  }
}
void cuDeviceGetCount(int* count) { *count = 1; }
void cuDeviceGet(int* device, int ordinal) {
  require(ordinal == 0, kInvalidDevice, "");
  *device = 0;
}
void cuDeviceGetName(char* name, int length, int /*device*/) {
  std::snprintf(name, length, "Stand-in CUDA device");
}
void cuDeviceTotalMem(size_t* bytes, int /*device*/) { *bytes = total_memory(); }
void cuDeviceGetAttribute(int* value, int attribute, int /*device*/) {
  const auto capability = static_cast<int>(setting("CAPABILITY", 90));
  switch (attribute) {
    case 1: *value = 1024; break;       // threads in a block
    case 4: *value = 64; break;         // a block's depth
    case 8: *value = 48 * 1024; break;  // shared memory without opting in
    case 10: *value = kWarpSize; break;
    case 11: *value = 0x7FFFFFFF; break;  // the largest pitch
    case 13: *value = 1980000; break;     // the clock, in kHz
    case 16: *value = 132; break;         // multiprocessors
    case 18: *value = static_cast<int>(setting("INTEGRATED", 0)); break;
    case 36: *value = 3201000; break;   // the memory's clock
    case 37: *value = 6016; break;      // and the width of its bus
    case 38: *value = 60 << 20; break;  // the L2 cache
    case 39: *value = 2048; break;      // threads in a multiprocessor
    case 75: *value = capability / 10; break;
    case 76: *value = capability % 10; break;
    case 81: *value = max_shared_bytes() + 1024; break;
    case 97: *value = max_shared_bytes(); break;
    default: throw Failure{kInvalidValue, "a device attribute that the stand-in lacks"};
  }
}
void cuDevicePrimaryCtxRetain(void** context, int /*device*/) { *context = &driver(); }
void cuCtxGetCurrent(void** context) { *context = contexts_pushed > 0 ? &driver() : nullptr; }
void cuCtxPushCurrent(void* context) {
  require(context == &driver(), kInvalidContext, "an unknown context");
  ++contexts_pushed;
}
void cuCtxPopCurrent(void** context) {
  require(contexts_pushed > 0, kInvalidContext, "no context to pop");
  --contexts_pushed;
  if (context != nullptr) *context = &driver();
}

void cuCtxGetDevice(int* device) { *device = 0; }

// ---- Memory ----

void cuMemAlloc(void** address, size_t bytes) {
  refuse_if_unsafe();
  *address = allocate(bytes, true);
}
void cuMemFree(Address address) {
  refuse_if_unsafe();
  release(address, true);
}
void cuMemHostAlloc(void** address, size_t bytes, unsigned /*flags*/) {
  *address = allocate(bytes, false);
}
void cuMemFreeHost(Address address) { release(address, false); }
void cuMemHostGetDevicePointer(Address* device, Address host, unsigned /*flags*/) {
  require(region_at(host).bytes > 0 && !region_at(host).on_device, kInvalidValue, "");
  *device = host;
}
void cuPointerGetAttributes(unsigned count, const int* attributes, int** answers, Address address) {
  constexpr int kMemoryType = 2, kHost = 1, kDevice = 2;
  require(count == 1 && attributes[0] == kMemoryType, kInvalidValue, "");
  *answers[0] = region_at(address).bytes == 0 ? 0 : region_at(address).on_device ? kDevice : kHost;
}
void cuMemcpyHtoDAsync(Address to, Address from, size_t bytes, Stream* stream) {
  enqueue(live_stream(stream), plan_copy({to, 0, true}, {from, 0, false}, bytes, 1));
}
void cuMemcpyDtoHAsync(Address to, Address from, size_t bytes, Stream* stream) {
  enqueue(live_stream(stream), plan_copy({to, 0, false}, {from, 0, true}, bytes, 1));
}
void cuMemcpyDtoDAsync(Address to, Address from, size_t bytes, Stream* stream) {
  enqueue(live_stream(stream), plan_copy({to, 0, true}, {from, 0, true}, bytes, 1));
}
void cuMemcpy2DAsync(const Copy2D* copy, Stream* stream) {
  enqueue(live_stream(stream),
          plan_copy(copy->to.resolved(), copy->from.resolved(), copy->row_bytes, copy->rows));
}

// ---- Streams and events ----

void cuStreamCreate(Stream** stream, unsigned /*flags*/) { *stream = keep(make_stream()); }
void cuStreamDestroy(Stream* stream) { driver().handles.erase(&live(stream)); }
void cuStreamSynchronize(Stream* stream) {
  refuse_if_unsafe();
  end_of(live_stream(stream)).reach();
}
void cuStreamWaitEvent(Stream* stream, Event* event, unsigned /*flags*/) {
  enqueue(live_stream(stream), [position = live(event).position] { position.reach(); });
}
void cuEventCreate(Event** event, unsigned flags) { *event = keep(new Event{(flags & 2) == 0}); }
void cuEventDestroy(Event* event) { destroy(event); }
void cuEventRecord(Event* event, Stream* stream) {
  live(event).time = std::make_shared<Clock::time_point>();
  event->asked = false;
  event->position = enqueue(live_stream(stream), [time = event->time] { *time = Clock::now(); });
}
void cuEventSynchronize(Event* event) { live(event).position.reach(); }
/// Work is never done at the first asking, and without jitter always at the second.
void cuEventQuery(Event* event) {
  const bool dawdles = setting("JITTER", 0) != 0 && driver().random() % 2 == 0;
  require(live(event).position.reached() || !dawdles, kNotReady, "");
  require(live(event).position.reached() || std::exchange(event->asked, true), kNotReady, "");
  event->position.reach();
}
void cuEventElapsedTime(float* ms, Event* start, Event* end) {
  for (Event* event : {start, end}) {
    require(live(event).timed && event->time, kInvalidHandle, "an event without a time");
    require(event->position.reached(), kNotReady, "the time of an event that was not waited for");
  }
  *ms = std::chrono::duration<float, std::milli>(*end->time - *start->time).count();
}

// ---- Kernels and graphs ----

void cuModuleLoadData(Module** module, const void* image) { *module = keep(new Module(image)); }
void cuModuleUnload(Module* module) {
  finish_all_streams();
  for (const auto& [name, function] : live(module).functions) driver().handles.erase(&function);
  destroy(module);
}
void cuModuleGetFunction(Function** function, Module* module, const char* name) {
  *function = keep(&live(module).function(name));
}
void cuFuncGetAttribute(int* value, int attribute, Function* function) {
  require(attribute == 0, kInvalidValue, "a function attribute that the stand-in lacks");
  *value = live(function).kernel->max_threads;
}
void cuFuncSetAttribute(Function* function, int attribute, int value) {
  require(attribute == 8, kInvalidValue, "a function attribute that the stand-in lacks");
  require(value >= 0 && value <= max_shared_bytes(), kInvalidValue, "too much shared memory");
  live(function).max_dynamic_shared = value;
}
void cuLaunchKernel(Function* function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                    unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                    Stream* stream, void** parameters, void** /*extra*/) {
  Launch launch(live(function), {grid_x, grid_y, grid_z}, {block_x, block_y, block_z}, shared_bytes,
                parameters);
  if (const auto found = driver().captures.find(stream); found != driver().captures.end()) {
    std::vector<Graph::Node>& nodes = found->second.graph->nodes;
    nodes.push_back({std::move(launch)});
    if (nodes.size() > 1) nodes.back().dependencies = {nodes.size() - 2};
  } else {
    enqueue(live_stream(stream), std::move(launch));
  }
}

// A node's handle is its position plus one.
void cuGraphCreate(Graph** graph, unsigned /*flags*/) { *graph = keep(new Graph); }
void cuGraphDestroy(Graph* graph) { destroy(graph); }
void cuGraphAddKernelNode(size_t* node, Graph* graph, const size_t* dependencies, size_t count,
                          const NodeParameters* parameters) {
  Graph::Node added{parameters->launch()};
  for (size_t i = 0; i < count; ++i) {
    require(dependencies[i] - 1 < live(graph).nodes.size() &&
                std::count(dependencies, dependencies + count, dependencies[i]) == 1,
            kInvalidValue, "an unknown or repeated dependency");
    added.dependencies.push_back(dependencies[i] - 1);
  }
  live(graph).nodes.push_back(std::move(added));
  *node = graph->nodes.size();
}
// A chained kernel's first act is to wait, so its edges order the work as plain ones do.
void cuGraphAddDependencies(Graph* graph, const size_t* from, const size_t* to,
                            const void* /*kinds*/, size_t count) {
  for (size_t i = 0; i < count; ++i) {
    require(from[i] > 0 && from[i] < to[i] && to[i] <= live(graph).nodes.size(), kInvalidValue,
            "an edge that does not lead to a later node");
    graph->nodes[to[i] - 1].dependencies.push_back(from[i] - 1);
  }
}

struct Executable {
  Graph graph;
  Graph* source;
};

void cuGraphInstantiateWithFlags(Executable** executable, Graph* graph, Word /*flags*/) {
  *executable = keep(new Executable{live(graph), graph});
}
void cuGraphExecDestroy(Executable* executable) { destroy(executable); }
void cuGraphExecKernelNodeSetParams(Executable* executable, size_t node,
                                    const NodeParameters* parameters) {
  live(live(executable).source);
  require(node - 1 < executable->graph.nodes.size(), kInvalidValue, "an unknown node");
  executable->graph.nodes[node - 1].launch = parameters->launch();
}
void cuGraphLaunch(Executable* executable, Stream* stream) {
  for (const Graph::Node& node : live(executable).graph.nodes) live(node.launch.function);
  executable->graph.launch(live_stream(stream));
}

// ---- Capture ----

void cuStreamBeginCapture(Stream* stream, int /*mode*/) {
  driver().captures[&live(stream)] = {++driver().captures_begun, keep(new Graph)};
}
void cuStreamEndCapture(Stream* stream, Graph** graph) {
  require(driver().captures.contains(stream), kInvalidValue, "the stream is not capturing");
  *graph = driver().captures.extract(stream).mapped().graph;
}
void cuStreamGetCaptureInfo(Stream* stream, int* status, uint64_t* id, Graph** graph,
                            const void* /*dependencies*/, size_t* /*count*/) {
  const auto found = driver().captures.find(stream);
  *status = found != driver().captures.end() ? 1 : 0;
  if (*status == 0) return static_cast<void>(live_stream(stream));
  *id = found->second.id;
  *graph = found->second.graph;
}
void cuThreadExchangeStreamCaptureMode(int* mode) { std::swap(*mode, capture_mode); }

using UserObject = std::shared_ptr<void>;

void cuUserObjectCreate(UserObject** object, void* held, void (*let_go)(void*), unsigned /*count*/,
                        unsigned /*flags*/) {
  *object = keep(new UserObject(held, let_go));
}
void cuUserObjectRelease(UserObject* object, unsigned /*count*/) { destroy(object); }
void cuGraphRetainUserObject(Graph* graph, UserObject* object, unsigned /*count*/,
                             unsigned /*flags*/) {
  live(graph).user_objects.push_back(live(object));
}

// ---- Entry points ----

enum class Needs : uint8_t { Nothing, Init, Context };

/// STANDIN_CUDA_FAIL is "FUNCTION:STATUS", or "FUNCTION:STATUS:N" to fail only the Nth call.
void inject_fault(const std::string& name, int call) {
  const char* fault = std::getenv("STANDIN_CUDA_FAIL");
  if (fault == nullptr || !std::string_view(fault).starts_with(name + ":")) return;
  int status = 0;
  int only = call;
  std::sscanf(fault + name.size(), ":%d:%d", &status, &only);
  require(only != call, status, "");
}

/// Lets some stream run ahead, and fails one in STANDIN_CUDA_JITTER of the calls that queue or
/// poll.
void add_jitter(std::string_view name) {
  const auto rate = static_cast<uint64_t>(setting("JITTER", 0));
  if (rate == 0) return;
  std::minstd_rand& random = driver().random;
  if (random() % 4 == 0) advance_a_stream(random());
  const bool may_fail = name.ends_with("Async") || name.find("Launch") != name.npos ||
                        name.starts_with("cuEvent") || name == "cuStreamWaitEvent";
  require(!may_fail || name == "cuEventDestroy" || random() % rate != 0, kUnknown, "");
}

int enter(const char* name, Needs needs, const std::function<void()>& body) {
  Driver& state = driver();
  const std::lock_guard lock(state.mutex);
  try {
    inject_fault(name, ++state.calls[name]);
    require(needs == Needs::Nothing || state.initialized, kNotInitialized, "cuInit was not called");
    if (needs == Needs::Context) {
      require(contexts_pushed > 0, kInvalidContext, "no context is current");
      if (state.lasting_error != 0) return state.lasting_error;
      add_jitter(name);
    }
    body();
    return kSuccess;
  } catch (const Failure& failure) {
    if (!failure.what.empty()) {
      std::fprintf(stderr, "stand-in CUDA: %s: %s\n", name, failure.what.c_str());
    }
    if (failure.status == kIllegalAddress || failure.status == kMisalignedAddress ||
        failure.status == kLaunchFailed) {
      state.lasting_error = failure.status;
    }
    return failure.status;
  }
}

template <auto function, Needs needs, typename... Args>
void* entry_point(const char* name, void (* /*signature*/)(Args...)) {
  static const char* const kept_name = name;
  int (*const entry)(Args...) = [](Args... args) {
    return enter(kept_name, needs, [&] { function(args...); });
  };
  return reinterpret_cast<void*>(entry);
}

struct Entry {
  const char* name;
  void* address;
  int first_version, last_version;  // those at which the real driver gives this ABI
};

#define ENTRY(name, needs, first, last) \
  Entry { #name, entry_point<name, Needs::needs>(#name, name), first, last }

void* find_entry(const char* name, int version) {
  constexpr int kAny = 99999;
  static const Entry entries[] = {
      ENTRY(cuInit, Nothing, 2000, kAny),
      ENTRY(cuDriverGetVersion, Nothing, 2020, kAny),
      ENTRY(cuGetErrorString, Nothing, 6000, kAny),
      ENTRY(cuDeviceGetCount, Init, 2000, kAny),
      ENTRY(cuDeviceGet, Init, 2000, kAny),
      ENTRY(cuDeviceGetName, Init, 2000, kAny),
      ENTRY(cuDeviceTotalMem, Init, 3020, kAny),
      ENTRY(cuDeviceGetAttribute, Init, 2000, kAny),
      ENTRY(cuDevicePrimaryCtxRetain, Init, 7000, kAny),
      ENTRY(cuCtxGetCurrent, Init, 4000, kAny),
      ENTRY(cuCtxPushCurrent, Init, 4000, kAny),
      ENTRY(cuCtxPopCurrent, Init, 4000, kAny),
      ENTRY(cuCtxGetDevice, Context, 2000, 12999),
      ENTRY(cuMemAlloc, Context, 3020, kAny),
      ENTRY(cuMemFree, Context, 3020, kAny),
      ENTRY(cuMemHostAlloc, Context, 2020, kAny),
      ENTRY(cuMemFreeHost, Context, 2000, kAny),
      ENTRY(cuMemHostGetDevicePointer, Context, 3020, kAny),
      ENTRY(cuPointerGetAttributes, Init, 7000, kAny),
      ENTRY(cuMemcpyHtoDAsync, Context, 3020, kAny),
      ENTRY(cuMemcpyDtoHAsync, Context, 3020, kAny),
      ENTRY(cuMemcpyDtoDAsync, Context, 3020, kAny),
      ENTRY(cuMemcpy2DAsync, Context, 3020, kAny),
      ENTRY(cuStreamCreate, Context, 2000, kAny),
      ENTRY(cuStreamDestroy, Context, 4000, kAny),
      ENTRY(cuStreamSynchronize, Context, 2000, kAny),
      ENTRY(cuStreamWaitEvent, Context, 3020, kAny),
      ENTRY(cuEventCreate, Context, 2000, kAny),
      ENTRY(cuEventDestroy, Context, 4000, kAny),
      ENTRY(cuEventRecord, Context, 2000, kAny),
      ENTRY(cuEventSynchronize, Context, 2000, kAny),
      ENTRY(cuEventQuery, Context, 2000, kAny),
      ENTRY(cuEventElapsedTime, Context, 2000, kAny),
      ENTRY(cuModuleLoadData, Context, 2000, kAny),
      ENTRY(cuModuleUnload, Context, 2000, kAny),
      ENTRY(cuModuleGetFunction, Context, 2000, kAny),
      ENTRY(cuFuncGetAttribute, Context, 2020, kAny),
      ENTRY(cuFuncSetAttribute, Context, 9000, kAny),
      ENTRY(cuLaunchKernel, Context, 4000, kAny),
      ENTRY(cuGraphCreate, Context, 10000, kAny),
      ENTRY(cuGraphDestroy, Context, 10000, kAny),
      ENTRY(cuGraphAddKernelNode, Context, 10000, 11999),
      ENTRY(cuGraphAddDependencies, Context, 12030, kAny),
      ENTRY(cuGraphInstantiateWithFlags, Context, 11040, kAny),
      ENTRY(cuGraphExecDestroy, Context, 10000, kAny),
      ENTRY(cuGraphExecKernelNodeSetParams, Context, 10010, 11999),
      ENTRY(cuGraphLaunch, Context, 10000, kAny),
      ENTRY(cuStreamBeginCapture, Context, 10010, kAny),
      ENTRY(cuStreamEndCapture, Context, 10000, kAny),
      ENTRY(cuStreamGetCaptureInfo, Context, 11030, 12029),
      ENTRY(cuThreadExchangeStreamCaptureMode, Context, 10010, kAny),
      ENTRY(cuUserObjectCreate, Context, 11030, kAny),
      ENTRY(cuUserObjectRelease, Context, 11030, kAny),
      ENTRY(cuGraphRetainUserObject, Context, 11030, kAny),
  };
  for (const Entry& entry : entries) {
    if (std::strcmp(entry.name, name) == 0 && version >= entry.first_version &&
        version <= entry.last_version) {
      return entry.address;
    }
  }
  return nullptr;
}

}  // namespace
}  // namespace standin

/// As in the real driver, a missing function is a success with a null address.
extern "C" __attribute__((visibility("default"))) int cuGetProcAddress_v2(
    const char* name, void** address, int version, uint64_t /*flags*/, int* outcome) {
  *address = standin::find_entry(name, version);
  if (outcome != nullptr) *outcome = *address != nullptr ? 0 : 1;
  return 0;
}

extern "C" __attribute__((visibility("default"))) int standin_call_count(const char* name) {
  const std::lock_guard lock(standin::driver().mutex);
  return standin::driver().calls[name];
}
