// Blurs a photograph on the best device, with no schedule written.
#include <bromide/bromide.h>

#include <cstdio>

using namespace bromide;

int main(int argc, char** argv) try {
  if (argc != 3) {
    std::fprintf(stderr, "usage: %s COLOUR_IMAGE RESULT\n", argv[0]);
    return 2;
  }
  Buffer<uint8_t, 3> photo = load_image(argv[1], UInt(8));

  Func edge = BoundaryConditions::repeat_edge(photo), wide, across, blur;
  Var x, y, c;
  wide(x, y, c) = cast<uint16_t>(edge(x, y, c));
  across(x, y, c) = wide(x - 1, y, c) + wide(x, y, c) + wide(x + 1, y, c);
  blur(x, y, c) = cast<uint8_t>((across(x, y - 1, c) + across(x, y, c) + across(x, y + 1, c)) / 9);

  Buffer<uint8_t> result = blur.realize({photo.width(), photo.height(), photo.channels()});
  save_image(result, argv[2]);
  return 0;
} catch (const Error& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
