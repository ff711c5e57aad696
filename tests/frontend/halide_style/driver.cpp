// Calls the generated function as Halide's users do, and checks its results.
#include "HalideBuffer.h"
#include "brighten.h"
#include "halide_benchmark.h"

using Halide::Runtime::Buffer;

namespace {

int failures = 0;

void expect(bool holds, const char* what) {
  if (holds) return;
  std::printf("failed: %s\n", what);
  ++failures;
}

}  // namespace

int main() {
  Buffer<uint8_t, 3> input = Buffer<uint8_t, 3>::make_interleaved(21, 7, 3);
  input.for_each_element([&](int x, int y, int) {
    input(x, y, 0) = input(x, y, 1) = input(x, y, 2) = static_cast<uint8_t>(3 * x + y);
  });
  Buffer<uint8_t, 3> output(input.width(), input.height(), 3);
  auto total = Buffer<int32_t>::make_scalar();

  const double seconds = Halide::Tools::benchmark(2, 2, [&] {
    expect(brighten(2.0f, input, false, output, total) == 0, "the call succeeds");
    output.device_sync();
  });
  output.copy_to_host();
  expect(seconds > 0, "it takes time");
  expect(output(5, 4, 2) == 2 * 19 + 2 && output(0, 0, 0) == 2, "the picture is right");
  expect(total() == 21 * 7 * 3 * 33, "the total is right");

  brighten(1.0f, input, true, output.cropped(0, 8, 4), total);
  expect(output(8, 0, 0) == 255 - 24 && output(5, 4, 2) == 40,
         "a crop is written, and nothing else");

  halide_buffer_t by_hand = *input.raw_buffer();
  by_hand.padding = nullptr;
  by_hand.host[0] += 5;
  brighten(1.0f, &by_hand, false, output, total);
  expect(total() == 21 * 7 * 3 * 33 + 5, "a plain halide_buffer_t is read");
  expect(brighten(9.0f, input, false, output, total) != 0, "a gain out of range is refused");

  const halide_filter_metadata_t& described = *brighten_metadata();
  const halide_filter_argument_t* arguments = described.arguments;
  expect(described.num_arguments == 5 && std::strcmp(arguments[1].name, "input") == 0 &&
             arguments[1].type == halide_type_of<uint8_t>() && arguments[1].dimensions == 3 &&
             arguments[4].kind == halide_argument_kind_output_buffer,
         "the metadata describes the arguments");
  float gain = arguments[0].scalar_max->u.f32;
  bool inverts = false;
  void* pointers[] = {&gain, input.raw_buffer(), &inverts, output.raw_buffer(), total.raw_buffer()};
  expect(brighten_argv(pointers) == 0 && output(5, 4, 2) == 8 * 19 + 2,
         "a call through pointers takes the highest gain");
  return failures;
}
