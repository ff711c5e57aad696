#include "autoschedule/families/winograd.h"

#include "analysis/calls.h"
#include "autoschedule/gpu_facts.h"
#include "ir/build.h"
#include "rewrite/edit.h"
#include "rewrite/winograd.h"

namespace bromide::autoschedule {
namespace {

constexpr int kThreads = 128;
constexpr int kWindow = 9;
constexpr double kTransformMicroseconds = 3;  // however small

// A thread takes one whole tile, so that the tile's points share their loads and partial sums.
void write_transform(Draft::Writer writer, const Names& within, const Names& outer) {
  writer.reorder(within + outer).call_on_all("unroll", within);
  for (size_t i = 1; i < outer.size(); ++i) writer.call("fuse", {outer[0], outer[i], outer[0]});
  writer.call("gpu_threads", {writer.split(outer[0], "thread", kThreads)});
  writer.call("gpu_blocks", {outer[0]});
}

}  // namespace

double winograd_microseconds(const ProductShape& direct, std::array<int64_t, 2> extents, int tile,
                             const ir::DeviceProfile& device) {
  ProductShape products = direct;
  products.has_padding = false;
  products.terms /= kWindow;
  products.batch *= int64_t{tile + 2} * (tile + 2);
  for (const int64_t extent : extents)
    products.rows.side = products.rows.side / extent * ((extent + tile - 1) / tile);
  products.rows.is_bare = products.columns.is_bare = true;
  products.columns.runs_along_terms = false;
  products.columns.run = products.rows.run;
  const auto points =
      static_cast<double>(direct.batch * direct.rows.side + products.batch * products.rows.side);
  const double elements =
      points * static_cast<double>(products.terms + products.columns.side) +
      static_cast<double>(products.batch * products.terms * products.columns.side);
  const double moving = 4 * elements / (memory_bytes_per_cycle(device) * device.multiprocessors);
  return least_microseconds(products, device) + 3 * kTransformMicroseconds +
         moving / cycles_per_microsecond(device);
}

std::string write_winograd(Draft& draft, const std::string& name, const Host& host,
                           const Shape& shape, int tile) {
  const Names vars = rewrite::var_names(draft.func(name));
  const std::array<int, 2> axes = *rewrite::window_dimensions(draft.func(name));
  for (const int d : axes) draft.at(name).call("bound", {vars[d]}, {shape[d].min, shape[d].extent});
  const std::string sums =
      draft.at(name).make("winograd", "sums", {ir::DirectiveArg::of(ir::make_i32(tile))});
  const double share = 1.0 / ((tile + 2) * (tile + 2));
  for (const std::string& transform : analysis::callees(draft.func(sums))) {
    if (transform == sums) continue;
    const Names own = rewrite::var_names(draft.func(transform));
    draft.at(transform).call("compute_root");
    write_transform(draft.at(transform), {own.end() - 2, own.end()}, {own.begin(), own.end() - 2});
    draft.settle(transform, share);
  }

  for (const std::string& inlined : host.inlined + Names{name}) draft.settle(inlined);
  draft.settle(host.name, 1.0 / (tile * tile));
  Draft::Writer writer = draft.at(host.name);
  if (draft.pipeline().find_output(host.name) == nullptr) writer.call("compute_root");
  Names within;
  for (const int d : axes) within.push_back(writer.split(host.vars[d], "point", tile));
  Names outer;
  for (const int d : draft.schedule_of(host.name).storage_order)
    outer.push_back(draft.func(host.name).dims[d].var);
  write_transform(writer, within, outer);
  return sums;
}

}  // namespace bromide::autoschedule
