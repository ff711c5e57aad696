// A small pipeline of two kernels whose answer is worked out by hand.
#pragma once

#include <bromide/buffer.h>

#include <algorithm>
#include <string>

#include "frontend/text/parse.h"
#include "support/text.h"

namespace bromide::compile {

/// Every `weight` gives a pipeline of the same name.
inline text::Document weighted(int weight = 3, const std::string& directives = "") {
  return text::parse(concat("pipeline weighted\ninput in: i32[w, h, channels]\n"
                            "param offset: i32 = 1\n"
                            "const signs: i32[2] = {1, -1}\n"
                            "output out[w, h, channels]\n"
                            "edge = repeat_edge(in)\n"
                            "domain r(0, w)\n"
                            "total(y, c) = 0\n"
                            "total(y, c) += in(r, y, c)\n"
                            "out(x, y, c) = edge(x + 1, y, c) * ",
                            weight, " + total(y, c) * signs(x % 2) + offset\n", directives),
                     "weighted.pipe");
}

inline Buffer<int> numbered(Buffer<int> buffer) {
  for (int c = 0; c < buffer.channels(); ++c) {
    for (int y = 0; y < buffer.height(); ++y) {
      for (int x = 0; x < buffer.width(); ++x) buffer(x, y, c) = (x * 7 + y * 13 + c * 29) % 101;
    }
  }
  return buffer;
}

inline bool is_weighted(const Buffer<int>& in, const Buffer<int>& out, int weight = 3,
                        int offset = 1) {
  for (int c = 0; c < in.channels(); ++c) {
    for (int y = 0; y < in.height(); ++y) {
      int total = 0;
      for (int x = 0; x < in.width(); ++x) total += in(x, y, c);
      for (int x = 0; x < in.width(); ++x) {
        const int next = in(std::min(x + 1, in.width() - 1), y, c);
        if (out(x, y, c) != next * weight + (x % 2 == 0 ? total : -total) + offset) return false;
      }
    }
  }
  return true;
}

}  // namespace bromide::compile
