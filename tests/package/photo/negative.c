/* Copies a binary PPM file from standard input to standard output, with its samples inverted. */
#include <stdio.h>

#include "invert.h"

enum { kMostSamples = 1 << 22 };

int main(void) {
  static unsigned char samples[kMostSamples], inverted[kMostSamples];
  int width = 0, height = 0;
  if (scanf("P6 %d %d 255%*c", &width, &height) != 2) return 1;
  const int count = (int)fread(samples, 1, kMostSamples, stdin);
  if (count != 3 * width * height) return 1;

  const bromide_dimension line = {.min = 0, .extent = count, .stride = 1};
  const bromide_view in = {samples, {BROMIDE_UINT, 8}, 1, &line};
  const bromide_view out = {inverted, {BROMIDE_UINT, 8}, 1, &line};
  if (invert(&in, &out) != BROMIDE_OK) {
    fprintf(stderr, "%s\n", bromide_last_error());
    return 1;
  }
  printf("P6\n%d %d\n255\n", width, height);
  fwrite(inverted, 1, count, stdout);
  return 0;
}
