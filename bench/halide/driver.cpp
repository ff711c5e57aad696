// Times the example generators' functions on a GPU. It builds against Halide and against Bromide.
//
//   driver FOLDER [cropped]
//
// prints a line for each workload: its name, microseconds for a call, milliseconds for the first
// call, and whether the output matches the one that another driver left in FOLDER. `cropped` leaves
// out each output's first row, which no generator expects.
#include <chrono>
#include <cmath>
#include <cstdio>
#include <fstream>
#include <random>
#include <string>
#include <vector>

#include "HalideBuffer.h"

// They are declared here so that this file can be checked without generating their headers.
extern "C" {
using Raw = halide_buffer_t*;
int bgu(Raw, Raw, Raw, float, int, Raw);
int bilateral_grid(Raw, float, Raw);
int blur(Raw, Raw);
int conv_layer(Raw, Raw, Raw, Raw);
int harris(Raw, Raw);
int hist(Raw, Raw);
int iir_blur(Raw, float, Raw);
int local_laplacian(Raw, int, float, float, Raw);
int max_filter(Raw, Raw);
int nl_means(Raw, int, int, float, Raw);
int slice(Raw, Raw, Raw);
int stencil_chain(Raw, Raw);
int unsharp(Raw, Raw);
}

namespace {

using Halide::Runtime::Buffer;
using Clock = std::chrono::steady_clock;

std::string folder;
bool cropped = false;

// Smooth waves with a little noise, from 0 to `range`.
template <typename T>
Buffer<T> picture(const std::vector<int>& extents, float range = 1, unsigned seed = 1) {
  Buffer<T> result(extents);
  const int width = result.width(), height = result.height();
  std::minstd_rand random(seed);
  std::uniform_real_distribution<float> noise(-0.03f, 0.03f);
  std::vector<float> across(width);
  T* next = result.data();
  const int planes = static_cast<int>(result.number_of_elements()) / (width * height);
  for (int c = 0; c < planes; ++c) {
    for (int x = 0; x < width; ++x) across[x] = 0.22f * std::sin(19.0f * x / width + c);
    for (int y = 0; y < height; ++y) {
      const float base = 0.5f + 0.22f * std::cos(23.0f * y / height + 2 * c);
      for (const float wave : across)
        *next++ = static_cast<T>(range * (base + wave + noise(random)));
    }
  }
  result.set_host_dirty();
  return result;
}

// local_laplacian reads a table at trunc(steps * luma). Where that is within rounding of a whole
// number, either entry is right, and they differ by more than the tolerance. This moves those
// pixels.
void avoid_table_boundaries(Buffer<uint16_t>& image, int steps) {
  for (int y = 0; y < image.height(); ++y) {
    for (int x = 0; x < image.width(); ++x) {
      const double luma = 0.299 * image(x, y, 0) + 0.587 * image(x, y, 1) + 0.114 * image(x, y, 2);
      if (std::abs(std::remainder(steps * luma / 65535, 1.0)) < 0.002) ++image(x, y, 1);
    }
  }
}

// `tolerance` is a share of the largest value.
template <typename T>
std::string check(const std::string& name, const Buffer<T>& out, double tolerance) {
  const T* values = out.data();
  std::vector<T> other(out.number_of_elements());
  const auto bytes = static_cast<std::streamsize>(other.size() * sizeof(T));
  const std::string path = folder + "/" + name;
  if (!std::ifstream(path).read(reinterpret_cast<char*>(other.data()), bytes)) {
    std::ofstream(path).write(reinterpret_cast<const char*>(values), bytes);
    return "saved";
  }
  double largest = 0;
  for (const T value : other) largest = std::max(largest, std::abs(static_cast<double>(value)));
  size_t beyond = 0;
  double widest = 0;
  for (size_t i = 0; i < other.size(); ++i) {
    const double gap = std::abs(static_cast<double>(values[i]) - other[i]);
    if (!(gap <= tolerance * largest)) ++beyond;
    widest = std::max(widest, gap);
  }
  if (beyond > 0) return "DIFFERENT:" + std::to_string(beyond) + ",by:" + std::to_string(widest);
  return largest > 0 ? "same" : "EMPTY";
}

template <typename T, typename Call>
void measure(const char* name, std::vector<int> extents, double tolerance, Call call) {
  const int skipped = cropped && extents.size() < 4 ? 1 : 0;  // conv_layer's shape is fixed
  extents[1] -= skipped;
  Buffer<T> out(extents);
  out.translate(1, skipped);
  bool failed = false;
  const auto seconds_for = [&](int calls) {
    const auto start = Clock::now();
    for (int i = 0; i < calls && !failed; ++i) failed = call(out) != 0;
    out.device_sync();
    return std::chrono::duration<double>(Clock::now() - start).count() / calls;
  };
  const double first = seconds_for(1);
  double best = seconds_for(3);
  const int calls = static_cast<int>(std::min(0.02 / best, 500.0)) + 1;
  for (int batch = 0; batch < 5; ++batch) best = std::min(best, seconds_for(calls));
  out.copy_to_host();
  std::printf("%s %.1f %.1f %s\n", name, best * 1e6, first * 1e3,
              failed ? "FAILED" : check(name, out, tolerance).c_str());
  std::fflush(stdout);
}

}  // namespace

int main(int argc, char** argv) {
  if (argc < 2) return std::fputs("Usage: driver FOLDER [cropped]\n", stderr), 2;
  folder = argv[1];
  cropped = argc > 2;
  halide_reuse_device_allocations(nullptr, true);
  const std::vector<int> grey{1536, 2560}, colour{1536, 2560, 3}, large{4032, 3024, 3};
  auto wide = picture<uint16_t>({2568, 1922}, 4095), words = picture<uint16_t>(grey, 65535);
  auto deep = picture<uint16_t>(colour, 65535);
  avoid_table_boundaries(deep, 256 * 7);
  auto bytes = picture<uint8_t>(colour, 255), photo = picture<uint8_t>(large, 255);
  auto plane = picture<float>(grey), image = picture<float>(colour);
  auto source = picture<float>({192, 320, 3}), wanted = picture<float>({192, 320, 3}, 0.8f, 2);
  auto grid = picture<float>({127, 96, 9, 12}, 0.4f), features = picture<float>({128, 102, 82, 5});
  auto weights = picture<float>({128, 3, 3, 128}), bias = picture<float>({128});

  // Integers that come from floats may differ by one.
  measure<uint16_t>("blur", {2560, 1920}, 0, [&](Raw out) { return blur(wide, out); });
  measure<float>("unsharp", colour, 1e-5, [&](Raw out) { return unsharp(image, out); });
  measure<float>("harris", {1530, 2554}, 1e-4, [&](Raw out) { return harris(image, out); });
  measure<uint16_t>("stencil_chain", grey, 0, [&](Raw out) { return stencil_chain(words, out); });
  measure<uint8_t>("hist", colour, 0.012, [&](Raw out) { return hist(bytes, out); });
  measure<float>("max_filter", colour, 0, [&](Raw out) { return max_filter(image, out); });
  measure<float>("nl_means", colour, 1e-4,
                 [&](Raw out) { return nl_means(image, 7, 7, 0.12f, out); });
  measure<float>("iir_blur", colour, 1e-5, [&](Raw out) { return iir_blur(image, 0.5f, out); });
  measure<float>("conv_layer", {128, 100, 80, 5}, 1e-4,
                 [&](Raw out) { return conv_layer(features, weights, bias, out); });
  measure<float>("bilateral_grid", grey, 1e-3,
                 [&](Raw out) { return bilateral_grid(plane, 0.1f, out); });
  measure<float>("bgu", colour, 5e-3,
                 [&](Raw out) { return bgu(source, wanted, image, 0.125f, 16, out); });
  measure<uint8_t>("slice", large, 0.005, [&](Raw out) { return slice(grid, photo, out); });
  measure<uint16_t>("local_laplacian", colour, 1e-3,
                    [&](Raw out) { return local_laplacian(deep, 8, 1.0f / 7, 1, out); });
}
