// The settings of Halide's trace viewer. Generators fill them in; Bromide has no use for them.
#pragma once

#include <string>
#include <vector>

namespace Halide::Trace {

struct Point {
  Point(int across = 0, int down = 0) : x(across), y(down) {}
  int x, y;
};

struct Label {
  Label(std::string words = "", Point place = {}, int fade_in = 0, float width_scale = 1)
      : text(std::move(words)), pos(place), fade_in_frames(fade_in), h_scale(width_scale) {}
  std::string text;
  Point pos;
  int fade_in_frames;
  float h_scale;
};

struct FuncConfig {
  float zoom = -1;
  int load_cost = -1, store_cost = -1;
  Point pos;
  std::vector<Point> strides;
  int color_dim = -2;
  double min = 0, max = 1;
  std::vector<Label> labels;
  int blank_on_end_realization = -1;
  unsigned uninitialized_memory_color = 0;

  std::string to_trace_tag() const { return {}; }
};

struct GlobalConfig {
  Point frame_size{1920, 1080};
  int decay_factor_during_compute = 1, decay_factor_after_compute = 2;
  int hold_frames = 250, timestep = 10000;
  bool auto_layout = false;
  Point auto_layout_grid, auto_layout_pad;
  unsigned default_uninitialized_memory_color = 0;

  std::string to_trace_tag() const { return {}; }
};

}  // namespace Halide::Trace
