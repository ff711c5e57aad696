/* Uses the C interface from C. */
#include <bromide/c_api.h>
#include <stdlib.h>
#include <string.h>

#define EXPECT(condition) \
  if (!(condition)) return __LINE__
#define TRY(call) EXPECT((call) == BROMIDE_OK)

static void note_status(bromide_status status, void* context) { *(int*)context = 10 + (int)status; }

static void copy_at_once(const bromide_rows* rows, int to_host, bromide_signal* done,
                         void* memory) {
  for (size_t row = 0; row < rows->count; ++row) {
    char* host = (char*)rows->host + row * rows->host_pitch;
    char* own = (char*)memory + rows->address + row * rows->device_pitch;
    memcpy(to_host ? host : own, to_host ? own : host, rows->bytes);
  }
  bromide_signal_finish(done, NULL);
}

/* `in` holds 1 to 6. */
static int overlap(bromide_program* program, bromide_backend backend, const bromide_view* in) {
  const int32_t extents[] = {3, 2};
  const bromide_copy_device engine = {copy_at_once, in->data};
  bromide_buffer *far = NULL, *pinned = NULL, *out = NULL;
  TRY(bromide_buffer_from_copy_device(&engine, in, 0, &far));
  TRY(bromide_buffer_create_pinned(backend, in->type, 2, extents, &pinned));
  TRY(bromide_buffer_create(in->type, 2, extents, &out));
  bromide_argument arguments[] = {bromide_pass_buffer(pinned), bromide_pass_int(1),
                                  bromide_pass_buffer(out)};

  bromide_signal* go = NULL;
  bromide_event* events[6] = {NULL};
  int told = 0;
  TRY(bromide_signal_create(&go, &events[0]));
  TRY(bromide_copy_async(pinned, far, events, 1, &events[1]));
  const bromide_call_options options = {events, 2};
  TRY(bromide_run_async_with(program, &options, arguments, 3, &events[2]));
  TRY(bromide_move_async(out, BROMIDE_CPU, NULL, 0, &events[3]));
  TRY(bromide_event_then(events[3], note_status, &told, &events[4]));
  TRY(bromide_when_all(events, 5, &events[5]));
  bromide_signal_finish(go, NULL);
  TRY(bromide_event_wait(events[5]));
  bromide_view view;
  TRY(bromide_buffer_view(out, 0, &view));
  EXPECT(told == 10 && ((const int*)view.data)[5] == 13);
  for (int i = 0; i < 6; ++i) bromide_event_free(events[i]);

  bromide_stream* stream = NULL;
  int64_t frame = 9;
  TRY(bromide_stream_create(program, 1, &stream));
  arguments[0] = bromide_pass_view(in);
  arguments[1] = bromide_pass_int(5);
  TRY(bromide_stream_push(stream, arguments, 3, 1, NULL));
  TRY(bromide_stream_push(stream, arguments, 3, 0, &frame));
  EXPECT(frame == -1 && bromide_stream_in_flight(stream) == 1);
  bromide_stream_close(stream);
  TRY(bromide_stream_take(stream, &frame));
  TRY(bromide_buffer_view(out, 0, &view));
  EXPECT(frame == 0 && ((const int*)view.data)[5] == 17);
  TRY(bromide_stream_take(stream, &frame));
  EXPECT(frame == -1 && bromide_stream_ready(stream));
  bromide_stream_free(stream);
  bromide_buffer_free(far);
  bromide_buffer_free(pinned);
  bromide_buffer_free(out);
  return 0;
}

/* The bundle computes out = 2 in + k. Returns 0, or the line that failed. */
int use_from_c(const char* bundle, size_t size, bromide_backend backend) {
  bromide_options options = {0};
  options.backend = backend;
  options.bytes_are_static = 1;
  bromide_program* program = NULL;
  EXPECT(bromide_load_bytes(bundle, size / 100, &options, &program) == BROMIDE_FILE_ERROR);
  TRY(bromide_load_bytes(bundle, size, &options, &program));
  bromide_parameter parameter;
  TRY(bromide_parameter_at(program, bromide_parameter_count(program) - 1, &parameter));
  EXPECT(strcmp(parameter.name, "out") == 0 && parameter.kind == BROMIDE_OUTPUT);
  const int32_t extents[] = {3, 2};
  TRY(bromide_prepare(program, extents, 2));
  EXPECT(bromide_prepare(program, extents, 1) == BROMIDE_RUNTIME_ERROR);

  int in[6] = {1, 2, 3, 4, 5, 6}, out[6] = {0};
  const bromide_dimension shape[] = {{0, 3, 1}, {0, 2, 3}};
  const bromide_view in_view = {in, {BROMIDE_INT, 32}, 2, shape, BROMIDE_CPU};
  const bromide_view out_view = {out, {BROMIDE_INT, 32}, 2, shape, BROMIDE_CPU};
  bromide_argument arguments[] = {bromide_pass_view(&in_view), bromide_pass_int(10),
                                  bromide_pass_real(0)};
  EXPECT(bromide_run(program, arguments, 3) == BROMIDE_RUNTIME_ERROR);
  EXPECT(strstr(bromide_last_error(), "'out'") != NULL);
  EXPECT(bromide_run(NULL, arguments, 3) == BROMIDE_RUNTIME_ERROR);

  bromide_buffer* middle = NULL;
  TRY(bromide_allocate_outputs(program, arguments, 3, &middle));
  arguments[2] = bromide_pass_buffer(middle);
  TRY(bromide_run(program, arguments, 3));
  arguments[0] = arguments[2];
  arguments[2] = bromide_pass_view(&out_view);
  bromide_event* event = NULL;
  TRY(bromide_run_async(program, arguments, 3, &event));
  TRY(bromide_event_wait(event));
  EXPECT(out[0] == 34 && out[5] == 54);
  bromide_view view;
  TRY(bromide_buffer_view(middle, 0, &view));
  EXPECT(((const int*)view.data)[view.dimensions[1].stride] == 18);

  char* text = NULL;
  TRY(bromide_profile(program, &text));
  const int tells_of_loading = strstr(text, "load kernels") != NULL;
  free(text);
  EXPECT(tells_of_loading);
  bromide_event_free(event);
  bromide_buffer_free(middle);
  const int line = overlap(program, backend, &in_view);
  bromide_program_free(program);
  return line;
}
