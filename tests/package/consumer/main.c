#include <bromide/c_api.h>
#include <stdio.h>

#ifdef FROM_LIBRARY
#include "brighten.h"

static int run(const char* path, const bromide_view* in, const bromide_view* out) {
  (void)path;
  return brighten_warm_up() || brighten(in, 3, out);
}
#else
static int run(const char* path, const bromide_view* in, const bromide_view* out) {
  const bromide_argument arguments[] = {bromide_pass_view(in), bromide_pass_int(3),
                                        bromide_pass_view(out)};
  bromide_program* program = NULL;
  const int failed = bromide_load(path, NULL, &program) || bromide_run(program, arguments, 3);
  bromide_program_free(program);
  return failed;
}
#endif

int main(int count, char** arguments) {
  uint8_t pixels[4] = {1, 2, 3, 4}, result[4] = {0};
  const bromide_dimension row = {.min = 0, .extent = 4, .stride = 1};
  const bromide_view in = {pixels, {BROMIDE_UINT, 8}, 1, &row};
  const bromide_view out = {result, {BROMIDE_UINT, 8}, 1, &row};
  if (run(arguments[count - 1], &in, &out)) {
    fprintf(stderr, "%s\n", bromide_last_error());
    return 1;
  }
  printf("%d %d %d %d\n", result[0], result[1], result[2], result[3]);
  return 0;
}
