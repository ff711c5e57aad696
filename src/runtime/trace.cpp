#include "runtime/trace.h"

#include <bromide/error.h>
#include <bromide/trace.h>

#include <cstdio>

#include "support/function_ref.h"
#include "support/text.h"

namespace bromide {
namespace rt {
namespace {

/// Each holds two of the driver's events, so a forgotten trace must not grow for ever.
constexpr size_t kMostSpans = 200'000;

struct Span {
  int track = 0;
  std::string name;
  int64_t bytes = 0;
  int64_t start_ns = 0, end_ns = 0;
  /// On a device: the times count from `origin`, which was reached at `start_ns`.
  std::shared_ptr<Marker> origin, start, end;
};

struct Trace {
  std::mutex mutex;
  int64_t start_ns = 0;
  std::vector<Span> spans;
  size_t dropped = 0;
  std::vector<std::string> tracks;  // for the life of the process
  /// Where each back end's clock and the host's were read together.
  std::shared_ptr<Marker> origins[kBackends];
  int64_t origin_ns[kBackends] = {};

  void add(Span span) {
    const std::lock_guard lock(mutex);
    if (!is_tracing()) return;
    if (spans.size() < kMostSpans) return spans.push_back(std::move(span));
    ++dropped;
  }

  int add_track(std::string name) {
    const std::lock_guard lock(mutex);
    tracks.push_back(std::move(name));
    return static_cast<int>(tracks.size());
  }
};

Trace& trace() {
  static auto* const instance = new Trace;
  return *instance;
}

int track_of_thread() {
  static std::atomic<int> threads{0};
  thread_local const int track = trace().add_track(concat("host thread ", ++threads));
  return track;
}

class TracedQueue final : public Queue {
 public:
  TracedQueue(Queue& queue, const DeviceInfo& device, QueueRole role)
      : queue_(queue), device_(device), role_(role) {}

  void copy(const Copy& copy) override {
    const char* name = copy.from.on_host() ? "upload" : copy.to.on_host() ? "download" : "copy";
    time(name, static_cast<int64_t>(copy.row_bytes * copy.rows), [&] { queue_.copy(copy); });
  }
  void launch(const Launch& launch) override {
    time(launch.kernel->name, 0, [&] { queue_.launch(launch); });
  }
  void replay(Graph& graph) override {
    time("graph", 0, [&] { queue_.replay(graph); });
  }
  std::shared_ptr<Marker> mark(bool timed) override { return queue_.mark(timed); }
  void mark_again(std::shared_ptr<Marker>& marker) override { queue_.mark_again(marker); }
  void wait_for(Marker& marker) override { queue_.wait_for(marker); }
  void flush() override { queue_.flush(); }
  void finish() override { queue_.finish(); }
  void* map(const Memory& memory) override { return queue_.map(memory); }
  void unmap(const Memory& memory, void* pointer) override { queue_.unmap(memory, pointer); }
  void publish(const Memory& memory) override { queue_.publish(memory); }

 private:
  void time(std::string_view name, int64_t bytes, FunctionRef<void()> work) {
    if (device_.backend == Backend::Cpu) {
      const TraceSpan span(name);
      return work();
    }
    const std::lock_guard lock(mutex_);  // Spans of one track must not interleave.
    constexpr const char* kRoles[] = {"uploads", "kernels", "downloads"};
    if (track_ == 0)
      track_ = trace().add_track(concat(device_.name, ": ", kRoles[static_cast<int>(role_)]));
    Span span{track_, std::string(name), bytes};
    read_clocks(span);
    span.start = queue_.mark(true);
    work();
    span.end = queue_.mark(true);
    trace().add(std::move(span));
  }

  void read_clocks(Span& span) {
    const auto backend = static_cast<size_t>(device_.backend);
    const std::lock_guard lock(trace().mutex);
    std::shared_ptr<Marker>& origin = trace().origins[backend];
    if (!origin) {
      queue_.finish();
      origin = queue_.mark(true);
      origin->wait();
      trace().origin_ns[backend] = now_ns();
    }
    span.origin = origin;
    span.start_ns = trace().origin_ns[backend];
  }

  Queue& queue_;
  const DeviceInfo& device_;
  QueueRole role_;
  std::mutex mutex_;
  int track_ = 0;
};

std::string quoted(std::string_view text) {
  std::string json = "\"";
  for (const char letter : text) {
    char escape[8];
    std::snprintf(escape, sizeof escape, "\\u%04x", letter);
    const bool is_plain =
        static_cast<unsigned char>(letter) >= ' ' && letter != '"' && letter != '\\';
    json += is_plain ? std::string_view(&letter, 1) : escape;
  }
  return json + '"';
}

/// False if the device cannot tell.
bool read_times(Span& span) {
  try {
    span.end->wait();
    span.start_ns += static_cast<int64_t>(span.start->seconds_since(*span.origin) * 1e9);
    span.end_ns = span.start_ns + static_cast<int64_t>(span.end->seconds_since(*span.start) * 1e9);
    return true;
  } catch (const RuntimeError&) {
    return false;
  }
}

std::string microseconds(int64_t ns) {
  ns = std::max<int64_t>(ns, 0);
  return concat(ns / 1000, ".", concat(1000 + ns % 1000).substr(1));
}

}  // namespace

std::unique_ptr<Queue> make_traced(Queue& queue, const DeviceInfo& device, QueueRole role) {
  return std::make_unique<TracedQueue>(queue, device, role);
}

TraceSpan::~TraceSpan() {
  if (start_ns_ != 0) trace().add({track_of_thread(), std::string(name_), 0, start_ns_, now_ns()});
}

}  // namespace rt

void start_trace() {
  rt::Trace& trace = rt::trace();
  const std::lock_guard lock(trace.mutex);
  if (rt::tracing.exchange(true)) throw RuntimeError("a trace is running already; finish it first");
  trace.start_ns = rt::now_ns();
}

std::string finish_trace() {
  rt::Trace& trace = rt::trace();
  const std::lock_guard lock(trace.mutex);
  if (!rt::tracing.exchange(false)) throw RuntimeError("no trace is running; start one first");
  std::string json = R"({"traceEvents":[)"
                     "\n"
                     R"({"ph":"M","pid":1,"name":"process_name","args":{"name":"Bromide"}})";
  std::vector<bool> named(trace.tracks.size() + 1);
  for (rt::Span& span : std::exchange(trace.spans, {})) {
    if (span.origin && !rt::read_times(span)) {
      ++trace.dropped;
      continue;
    }
    const std::string start = concat(",\n", R"({"pid":1,"tid":)", span.track);
    if (!named[span.track]) {
      named[span.track] = true;
      json += concat(start, R"(,"ph":"M","name":"thread_name","args":{"name":)",
                     rt::quoted(trace.tracks[span.track - 1]), "}}");
    }
    json += concat(start, R"(,"ph":"X","name":)", rt::quoted(span.name), R"(,"ts":)",
                   rt::microseconds(span.start_ns - trace.start_ns), R"(,"dur":)",
                   rt::microseconds(span.end_ns - span.start_ns));
    json += span.bytes > 0 ? concat(R"(,"args":{"bytes":)", span.bytes, "}}") : "}";
  }
  for (std::shared_ptr<rt::Marker>& origin : trace.origins) origin.reset();
  return concat(json, "\n", R"(],"otherData":{"dropped":)", std::exchange(trace.dropped, 0),
                "}}\n");
}

}  // namespace bromide
