// A program in the manner of a tutorial, with every namespace open at once.
#include "Halide.h"
#include "halide_image_io.h"

using namespace Halide;
using namespace Halide::Tools;
using namespace std;

int main(int, char** argv) {
  const string path = string(argv[1]) + "/gradient.png";
  Var x, y, c;
  Func gradient("gradient");
  gradient(x, y, c) = cast<uint8_t>(min(x + 10 * y, 200, 255 - c));
  Buffer<uint8_t> picture = gradient.realize({16, 8, 3});
  save_image(picture, path);

  Buffer<uint8_t> input = load_image(path);
  Runtime::Buffer<uint8_t, 3> same = load_image(path);
  Runtime::Buffer<float> scaled = load_and_convert_image(path);

  Param<uint8_t> offset;
  offset.set(5);
  Func padded = BoundaryConditions::constant_exterior(input, 0), brighter;
  Expr left = padded(x - 1, y, c), middle = padded(x, y, c), right = padded(x + 1, y, c);
  brighter(x, y, c) = max(left, middle, right) + offset;
  brighter.vectorize(x, 4).parallel(y);
  Buffer<uint8_t> output(8, 4, 3);
  output.set_min(8, 4);
  brighter.realize(output);

  const bool holds = output(8, 4, 0) == 54 && output(15, 7, 2) == 90 && same(3, 2, 1) == 23 &&
                     std::abs(scaled(1, 5, 0) - 0.2f) < 1e-6f;
  cout << (holds ? "right" : "wrong") << "\n";
  return holds ? 0 : 1;
}
