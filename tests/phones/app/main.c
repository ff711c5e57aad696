#include <stdio.h>

#include "from_library.h"
#include "from_sources.h"

void* __wrap_dlopen(const char* path, int flags) {
  (void)path, (void)flags;
  return NULL;
}

int main(void) {
  uint8_t pixels[4] = {1, 2, 3, 4}, first[4] = {0}, second[4] = {0};
  const bromide_dimension row = {.min = 0, .extent = 4, .stride = 1};
  const bromide_view in = {pixels, {BROMIDE_UINT, 8}, 1, &row};
  const bromide_view between = {first, {BROMIDE_UINT, 8}, 1, &row};
  const bromide_view out = {second, {BROMIDE_UINT, 8}, 1, &row};
  if (from_sources(&in, 3, &between) || from_library(&between, 1, &out)) {
    fprintf(stderr, "%s\n", bromide_last_error());
    return 1;
  }
  printf("%d %d %d %d\n", second[0], second[1], second[2], second[3]);
  return 0;
}
