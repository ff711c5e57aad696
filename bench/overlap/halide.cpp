// Prints the milliseconds that Halide's `slice` takes from and to ordinary memory.
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <vector>

#include "HalideBuffer.h"

extern "C" int slice(halide_buffer_t* grid, halide_buffer_t* image, halide_buffer_t* out);

int main() {
  using Halide::Runtime::Buffer;
  Buffer<float> grid(127, 96, 9, 12);
  Buffer<uint8_t> image(4032, 3024, 3), out(4032, 3024, 3);
  grid.fill(0.25F);
  image.fill([](int x, int y, int c) { return (x / 20 + y / 30 + 40 * c) % 256; });
  std::vector<double> times;
  for (int run = 0; run < 21; ++run) {
    const auto start = std::chrono::steady_clock::now();
    image.set_host_dirty();
    if (slice(grid, image, out) != 0 || out.copy_to_host() != 0) return 1;
    times.push_back(
        std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start)
            .count());
  }
  std::sort(times.begin(), times.end());
  std::printf("%.3f\n", times[times.size() / 2]);
}
