/* Uses the C interface from C. */
#include <bromide/c_api.h>
#include <stdlib.h>
#include <string.h>

#define EXPECT(condition) \
  if (!(condition)) return __LINE__
#define TRY(call) EXPECT((call) == BROMIDE_OK)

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
  bromide_program_free(program);
  return 0;
}
