// Measures how well copies are hidden, beside floors that it measures too. See docs/overlap.md.
//
//   bench_overlap slice   slice.bundle [HALIDE_MS]
//   bench_overlap devices two_devices.bundle
//   bench_overlap capped  blur.bundle [LIMIT_MIB]
#include <bromide/runtime.h>
#include <sys/resource.h>

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <functional>

#include "runtime/context.h"

namespace {

using namespace bromide;
using Image = Buffer<uint8_t>;
using rt::Address;

constexpr int kWidth = 4032, kHeight = 3024, kDepth = 3;
constexpr size_t kFrameBytes = size_t{kWidth} * kHeight * 3;

double ms_of(const std::function<void()>& action) {
  const int64_t start = rt::now_ns();
  action();
  return static_cast<double>(rt::now_ns() - start) / 1e6;
}

/// After some runs that do not count.
double median_ms(const std::function<void()>& action, int runs = 31) {
  std::vector<double> times;
  for (int run = 0; run < runs + runs / 6; ++run) times.push_back(ms_of(action));
  std::sort(times.end() - runs, times.end());
  return times[times.size() - 1 - runs / 2];
}

void require(bool holds, const char* otherwise) {
  if (!holds) throw Error(otherwise);
}

bool equal(const Image& a, const Image& b) {
  return std::memcmp(a.as_const().data(), b.as_const().data(), kFrameBytes) == 0;
}

Image frame() { return Image(kWidth, kHeight, 3); }

Image picture() {
  return frame().fill([](int x, int y, int c) { return (x / 20 + y / 30 + 40 * c) % 256; });
}

Image pinned_frame(Backend backend) { return make_pinned(backend, UInt(8), {kWidth, kHeight, 3}); }

/// `push` is given the stream, an input and an output.
double stream_ms(const Program& program, const Image& source, const Image& expected, int frames,
                 const std::function<void(FrameStream&, const Image&, const Image&)>& push) {
  std::vector<Image> in, out;
  for (int i = 0; i < kDepth; ++i) {
    in.push_back(pinned_frame(program.device().backend));
    in.back().copy_from(source);
    out.push_back(pinned_frame(program.device().backend));
  }
  FrameStream stream(program, kDepth);
  const auto all_frames = [&] {
    for (int i = 0; i < frames; ++i) {
      if (stream.full()) stream.take();
      push(stream, in[i % kDepth], out[i % kDepth]);
    }
    while (stream.in_flight() > 0) stream.take();
  };
  const double ms = median_ms(all_frames, 3) / frames;
  for (const Image& result : out) require(equal(result, expected), "a streamed frame is wrong");
  return ms;
}

RawBuffer on_device(Backend backend, const rt::Memory& memory) {
  const std::vector<Dimension> shape = RawBuffer::dense_shape({kWidth, kHeight, 3});
  if (backend == Backend::Cuda) return RawBuffer::from_cuda(UInt(8), memory.handle, shape);
  return from_opencl(UInt(8), reinterpret_cast<void*>(memory.handle), 0, shape);
}

void measure_slice(const Program& slice, double halide_ms) {
  const Backend backend = slice.device().backend;
  Buffer<float> grid(127, 96, 9, 12);
  grid.fill([](int x, int y, int z, int k) {
    return 0.01F * static_cast<float>((x + y + z + 3 * k) % 40);
  });
  Image source = picture(), expected = frame(), result = frame();
  Image pinned_in = pinned_frame(backend), pinned_out = pinned_frame(backend);
  pinned_in.copy_from(source);
  const Image lent_in(source.data(), source.shape()), lent_out(result.data(), result.shape());

  // The floors use the driver's copies directly.
  rt::Context& context = rt::Context::of(backend);
  rt::Device& device = context.device();
  const auto up = device.make_queue(false), down = device.make_queue(false);
  const auto in = device.allocate(kFrameBytes, rt::MemoryKind::Device);
  const auto out = device.allocate(kFrameBytes, rt::MemoryKind::Device);
  const auto upload = [&](const void* host) {
    up->copy({{in.get(), 0}, Address::of_host(host), kFrameBytes});
  };
  const auto download = [&](void* host) {
    down->copy({Address::of_host(host), {out.get(), 0}, kFrameBytes});
  };
  const double floor = median_ms([&] {
    upload(pinned_in.data());
    download(pinned_out.data());
    up->flush();
    down->finish();
    up->finish();
  });
  const RawBuffer device_in = on_device(backend, *in), device_out = on_device(backend, *out);
  const double plain = median_ms([&] {
    upload(source.data());
    up->finish();
    slice.run(grid, device_in, device_out);
    download(expected.data());
    down->finish();
  });
  std::printf("%8.3f ms  the floor: both copies of a pinned frame at once\n", floor);
  std::printf("%8.3f ms  plain copy, run, copy from ordinary memory\n", plain);
  if (halide_ms > 0) std::printf("%8.3f ms  the same by Halide\n", halide_ms);

  const double streamed = stream_ms(
      slice, source, expected, 100,
      [&](FrameStream& stream, const Image& a, const Image& b) { stream.push(grid, a, b); });
  std::printf("%8.3f ms  each frame of a pinned stream: %.2fx the floor\n", streamed,
              streamed / floor);
  const double single = median_ms([&] { slice.run(grid, pinned_in, pinned_out); });
  require(equal(pinned_out, expected), "the pinned frame is wrong");
  std::printf("%8.3f ms  one pinned frame, in %d strips: %.2fx the floor\n", single,
              slice.statistics().strips, single / floor);

  const auto print_ordinary = [&](const char* kind, double ms) {
    std::printf("%8.3f ms  one frame of %s memory: %.2fx as fast as plain", ms, kind, plain / ms);
    if (halide_ms > 0) std::printf(", %.2fx as Halide", halide_ms / ms);
    std::printf("\n");
    require(equal(result, expected), "the frame in ordinary memory is wrong");
    result.fill(0);
  };
  print_ordinary("lent", median_ms([&] { slice.run(grid, lent_in, lent_out); }));
  print_ordinary("owned", median_ms([&] {
                   source.set_host_dirty();
                   slice.run(grid, source, result);
                   result.copy_to_host();
                 }));
}

void measure_devices(const Program& program) {
  constexpr double kWantedMs = 6;
  const Image source = picture(), expected = frame();
  int rounds[2] = {4, 64};
  double ms[2] = {};
  for (int attempt = 0;; ++attempt) {
    const std::vector<CallArgument> arguments = {source, rounds[0], rounds[1], expected};
    const std::vector<KernelTime> kernels = program.benchmark(arguments, 0.2).kernels;
    require(kernels.size() == 2, "the pipeline should have two kernels");
    for (int i = 0; i < 2; ++i) ms[i] = kernels[i].us / 1e3;
    if (attempt == 3) break;
    rounds[0] = std::max(1, static_cast<int>(rounds[0] * kWantedMs / ms[0]));
    rounds[1] = std::max(
        1, static_cast<int>(rounds[1] * std::max(kWantedMs, attempt > 0 ? ms[0] : 0) / ms[1]));
  }
  const double streamed = stream_ms(program, source, expected, 60,
                                    [&](FrameStream& stream, const Image& in, const Image& out) {
                                      stream.push(in, rounds[0], rounds[1], out);
                                    });
  std::printf("%8.3f ms  the CPU's stage alone\n%8.3f ms  the GPU's stage alone\n", ms[0], ms[1]);
  std::printf("%8.3f ms  each frame of a stream through both: %.2fx the slower\n", streamed,
              streamed / std::max(ms[0], ms[1]));
}

double peak_host_mib() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return static_cast<double>(usage.ru_maxrss) / 1024;
}

void measure_capped(const Program& blur, int limit_mib) {
  constexpr int kRow = 16384;
  const int rows = 10 * limit_mib * ((1 << 20) / (2 * kRow));
  set_device_memory_limit(blur.device().backend, int64_t{limit_mib} << 20);
  const double before = peak_host_mib();
  Buffer<uint16_t> in(kRow, rows), out(kRow - 8, rows - 2);
  in.fill([](int x, int y) { return (x * 7 + y * 13 + x * y) % 4096; });
  const double first = ms_of([&] { blur.run(in, out); }), again = ms_of([&] { blur.run(in, out); });
  const double host = peak_host_mib() - before;

  const uint16_t *pixels = in.as_const().data(), *results = out.as_const().data();
  const auto across = [](const uint16_t* at) { return (at[0] + at[1] + at[2]) / 3; };
  int64_t wrong = 0;
  for (int64_t y = 0; y < rows - 2; ++y) {
    for (int x = 0; x < kRow - 8; ++x) {
      const uint16_t* at = pixels + y * kRow + x;
      wrong += results[y * (kRow - 8) + x] !=
               (across(at) + across(at + kRow) + across(at + 2 * kRow)) / 3;
    }
  }
  require(wrong == 0, "the capped blur is wrong");
  const ProgramStatistics statistics = blur.statistics();
  std::printf(
      "%8.3f ms  a blur of %d MiB in %d strips, right in every pixel (the first call: %.0f ms)\n",
      again, 10 * limit_mib, statistics.strips, first);
  std::printf("%8.1f MiB at most on the device, of the limit of %d\n",
              static_cast<double>(statistics.device_bytes) / (1 << 20), limit_mib);
  std::printf("%8.1f MiB more on the host, of which the input and the output are %d\n", host,
              20 * limit_mib);
}

}  // namespace

int main(int argc, char** argv) try {
  require(argc >= 3, "usage: bench_overlap slice|devices|capped BUNDLE [NUMBER]");
  const std::string what = argv[1];
  const Program program = Program::load(argv[2]);
  const double number = argc > 3 ? std::atof(argv[3]) : 0;
  std::printf("%s on %s\n", what.c_str(), program.device().name.c_str());
  if (what == "slice") {
    measure_slice(program, number);
  } else if (what == "devices") {
    measure_devices(program);
  } else {
    require(what == "capped", "the measurements are slice, devices and capped");
    measure_capped(program, number >= 1 ? static_cast<int>(number) : 64);
  }
} catch (const Error& error) {
  std::fprintf(stderr, "bench_overlap: %s\n", error.what());
  return 1;
}
