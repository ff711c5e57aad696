// The C interface to events, streams, and the memory and devices that they work with.
#include <bromide/copy_device.h>
#include <bromide/error.h>
#include <bromide/frame_stream.h>
#include <bromide/memory.h>
#include <bromide/phones.h>
#include <bromide/trace.h>

#include "runtime/c_support.h"

using namespace bromide;
using namespace bromide::rt::c;

struct bromide_signal {
  Signal signal;
};

struct bromide_stream {
  FrameStream stream;
};

namespace {

std::vector<Event> to_events(bromide_event* const* events, size_t count) {
  if (count > 0) require(events, "after");
  std::vector<Event> result;
  for (size_t i = 0; i < count; ++i) result.push_back(at(events[i], "after").event);
  return result;
}

/// `start` is given the place for the buffers of views.
bromide_status started(bromide_event** event, FunctionRef<Event(std::vector<RawBuffer>&)> start) {
  return guarded([&] {
    require(event, "event");
    auto result = std::make_unique<bromide_event>();
    result->event = start(result->lent);
    *event = result.release();
  });
}

Backend named_backend(bromide_backend backend) {
  return backend == BROMIDE_AUTO ? best_backend() : to_backend(backend);
}

class DeviceInC final : public CopyDevice {
 public:
  explicit DeviceInC(const bromide_copy_device& device) : device_(device) {}
  Event read(const Rows& rows) override { return start(rows, 1); }
  Event write(const Rows& rows) override { return start(rows, 0); }

 private:
  Event start(const Rows& rows, int to_host) const {
    const bromide_rows copy{rows.host,  rows.address,    rows.bytes,
                            rows.count, rows.host_pitch, rows.device_pitch};
    auto done = std::make_unique<bromide_signal>();
    Event event = done->signal.event();
    device_.start(&copy, to_host, done.release(), device_.context);
    return event;
  }

  bromide_copy_device device_;
};

}  // namespace

bromide_status bromide_buffer_create_pinned(bromide_backend backend, bromide_type type,
                                            int32_t rank, const int32_t* extents,
                                            bromide_buffer** buffer) {
  return guarded([&] {
    require(buffer, "buffer");
    check_rank(rank, extents, "extents");
    *buffer =
        new_buffer(make_pinned(named_backend(backend), to_type(type), {extents, extents + rank}));
  });
}

bromide_status bromide_buffer_from_view(const bromide_view* view, bromide_buffer** buffer) {
  return guarded([&] {
    require(buffer, "buffer");
    *buffer = new_buffer(lend(at(view, "view")));
  });
}

bromide_status bromide_buffer_from_opencl(const bromide_view* view, int64_t offset_bytes,
                                          bromide_buffer** buffer) {
  return guarded([&] {
    require(buffer, "buffer");
    require(view, "view");
    *buffer =
        new_buffer(from_opencl(to_type(view->type), view->data, offset_bytes, shape_of(*view)));
  });
}

bromide_status bromide_buffer_from_copy_device(const bromide_copy_device* device,
                                               const bromide_view* view, uint64_t address,
                                               bromide_buffer** buffer) {
  return guarded([&] {
    require(buffer, "buffer");
    require(view, "view");
    require(reinterpret_cast<void*>(at(device, "device").start), "start");
    *buffer = new_buffer(from_copy_device(std::make_shared<DeviceInC>(*device), to_type(view->type),
                                          address, shape_of(*view)));
  });
}

bromide_status bromide_run_async_with(bromide_program* program, const bromide_call_options* options,
                                      const bromide_argument* arguments, size_t count,
                                      bromide_event** event) {
  return started(event, [&](std::vector<RawBuffer>& lent) {
    CallOptions converted;
    if (options != nullptr) converted.after = to_events(options->after, options->after_count);
    if (options != nullptr && options->use_queue != 0) converted.queue = options->queue;
    return program_of(program).call_async(to_arguments(arguments, count, lent), converted);
  });
}

bromide_status bromide_enqueue(bromide_program* program, const bromide_argument* arguments,
                               size_t count, void* stream) {
  return guarded([&] {
    std::vector<RawBuffer> lent;
    program_of(program).enqueue(to_arguments(arguments, count, lent), stream);
  });
}

bromide_status bromide_copy_async(bromide_buffer* to, bromide_buffer* from,
                                  bromide_event* const* after, size_t count,
                                  bromide_event** event) {
  return started(event, [&](auto&) {
    return copy_async(at(to, "to").buffer, at(from, "from").buffer, to_events(after, count));
  });
}

bromide_status bromide_move_async(bromide_buffer* buffer, bromide_backend where,
                                  bromide_event* const* after, size_t count,
                                  bromide_event** event) {
  return started(event, [&](auto&) {
    return copy_to_device_async(at(buffer, "buffer").buffer, named_backend(where),
                                to_events(after, count));
  });
}

bromide_status bromide_event_wait(bromide_event* event) {
  return guarded([&] { at(event, "event").event.wait(); });
}

bromide_status bromide_event_done(bromide_event* event, int* done) {
  return guarded([&] { at(done, "done") = at(event, "event").event.done(); });
}

void bromide_event_free(bromide_event* event) { delete event; }

bromide_status bromide_event_then(bromide_event* event, bromide_callback callback, void* context,
                                  bromide_event** next) {
  return guarded([&] {
    require(reinterpret_cast<void*>(callback), "callback");
    Event after = at(event, "event").event.then([=](const Event& ended) {
      callback(guarded([&] { ended.wait(); }), context);
    });
    if (next != nullptr) *next = new bromide_event{{}, std::move(after)};
  });
}

bromide_status bromide_when_all(bromide_event* const* events, size_t count, bromide_event** event) {
  return started(event, [&](auto&) { return when_all(to_events(events, count)); });
}

bromide_status bromide_signal_create(bromide_signal** signal, bromide_event** event) {
  return started(event, [&](auto&) {
    require(signal, "signal");
    return (*signal = new bromide_signal)->signal.event();
  });
}

void bromide_signal_finish(bromide_signal* signal, const char* failure) {
  const std::unique_ptr<bromide_signal> owned(signal);
  if (owned)
    guarded([&] { failure != nullptr ? owned->signal.fail(failure) : owned->signal.complete(); });
}

bromide_status bromide_stream_create(bromide_program* program, int depth, bromide_stream** stream) {
  return guarded([&] {
    require(stream, "stream");
    *stream = new bromide_stream{FrameStream(program_of(program), depth)};
  });
}

bromide_status bromide_stream_push(bromide_stream* stream, const bromide_argument* arguments,
                                   size_t count, int wait, int64_t* frame) {
  return guarded([&] {
    thread_local std::vector<RawBuffer> lent;
    thread_local std::vector<CallArgument> list;
    lent.clear();
    convert_arguments(arguments, count, lent, list);
    FrameStream& frames = at(stream, "stream").stream;
    const std::optional<uint64_t> number =
        wait != 0 ? frames.push_call(list) : frames.try_push_call(list);
    lent.clear();
    if (frame != nullptr) *frame = number ? static_cast<int64_t>(*number) : -1;
  });
}

bromide_status bromide_stream_take(bromide_stream* stream, int64_t* frame) {
  uint64_t number = UINT64_MAX;
  const bromide_status status =
      guarded([&] { number = at(stream, "stream").stream.take(&number).value_or(UINT64_MAX); });
  if (frame != nullptr) *frame = static_cast<int64_t>(number);
  return status;
}

int bromide_stream_ready(bromide_stream* stream) {
  return stream != nullptr && stream->stream.ready();
}

int bromide_stream_in_flight(bromide_stream* stream) {
  return stream != nullptr ? stream->stream.in_flight() : 0;
}

void bromide_stream_close(bromide_stream* stream) {
  if (stream != nullptr) stream->stream.close();
}

void bromide_stream_free(bromide_stream* stream) { delete stream; }

bromide_status bromide_use_context(bromide_backend backend, void* context) {
  return guarded([&] { use_context(to_backend(backend), context); });
}

bromide_status bromide_native_context(bromide_backend backend, void** context) {
  return guarded([&] { at(context, "context") = native_context(named_backend(backend)); });
}

bromide_status bromide_set_device_memory_limit(bromide_backend backend, int64_t bytes) {
  return guarded([&] { set_device_memory_limit(named_backend(backend), bytes); });
}

bromide_status bromide_set_pinned_memory_limit(bromide_backend backend, int64_t bytes) {
  return guarded([&] { set_pinned_memory_limit(named_backend(backend), bytes); });
}

bromide_status bromide_buffer_create_mapped(bromide_type type, int rank, const int32_t* extents,
                                            bromide_buffer** buffer) {
  return guarded([&] {
    require(buffer, "buffer");
    check_rank(rank, extents, "extents");
    *buffer = new_buffer(make_mapped(to_type(type), {extents, extents + rank}));
  });
}

bromide_status bromide_buffer_map_to_host(bromide_buffer* buffer, bromide_buffer** on_host) {
  return guarded([&] {
    require(on_host, "on_host");
    *on_host = new_buffer(map_to_host(at(buffer, "buffer").buffer));
  });
}

bromide_status bromide_set_launch_limit(int64_t threads) {
  return guarded([&] { set_launch_limit(threads); });
}

bromide_status bromide_start_trace(void) {
  return guarded([] { start_trace(); });
}

bromide_status bromide_finish_trace(char** json) {
  return guarded([&] {
    require(json, "json");
    *json = allocated_copy(finish_trace());
  });
}
