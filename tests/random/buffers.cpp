#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>

#include "io/arrays/source.h"
#include "random/dice.h"
#include "random/generators.h"
#include "reference/demand.h"
#include "support/text.h"

namespace bromide::testing {
namespace {

using reference::Array;
using reference::Lane;
using Region = std::vector<Dimension>;

// Also a valid bool, and a tiny float.
constexpr char kPattern = 1;

class CallMaker {
 public:
  CallMaker(const ir::Pipeline& pipeline, uint64_t seed, int round)
      : pipeline_(pipeline),
        dice_(seed, 10 + round),
        layout_dice_(seed, 9),
        exact_(is_exact(seed)),
        is_plain_(layout_dice_.chance(35)) {}

  RandomCall run(int margin) {
    reference::Arguments& arguments = call_.arguments;
    for (const ir::Param& param : pipeline_.params) {
      const Lane value =
          param.name == "k" ? Lane{dice_.pick({0, 1, 2, 3, 3, 5})} : element(param.type);
      arguments.params.push_back(param.type.is_float() ? ir::make_float(param.type, value.f)
                                                       : ir::make_int(param.type, value.i));
    }
    for (const ir::Input& input : pipeline_.inputs) {
      const bool is_sized_later = is_read_directly(input);
      Region region = any_region(input.dims, input.dims.size(), false);
      for (Dimension& dim : region) dim.extent = is_sized_later ? 0 : dim.extent;
      arguments.inputs.push_back(filled(input.type, region));
    }
    add_outputs();
    size_direct_inputs(margin);
    return std::move(call_);
  }

 private:
  // The generator gives a boundary condition to every input but those that are read directly.
  bool is_read_directly(const ir::Input& input) const {
    return !input.dims.empty() && !input.dims[0].extent &&
           pipeline_.find_func("edge" + input.name.substr(2)) == nullptr;
  }

  Region any_region(const std::vector<ir::BufferDim>& dims, size_t rank, bool may_be_empty) {
    Region region(rank);
    for (size_t d = 0; d < rank; ++d) {
      region[d].extent = d >= 2 ? dice_.between(1, 4)
                                : dice_.pick({1, 2, 3, 5, 8, 13, 16, 17, 31, 32, 33, 64, 75});
      if (may_be_empty && dice_.chance(4)) region[d].extent = 0;
      if (!is_plain_ && layout_dice_.chance(50)) region[d].min = dice_.between(-9, 9);
      if (d >= dims.size()) continue;
      region[d].min = static_cast<int>(ir::as_int(dims[d].min).value_or(region[d].min));
      region[d].extent = static_cast<int>(ir::as_int(dims[d].extent).value_or(region[d].extent));
    }
    return region;
  }

  void add_outputs() {
    const std::vector<RawBuffer> declared =
        reference::allocate_outputs(pipeline_, call_.arguments, {1, 1, 1});
    for (const ir::Output& output : pipeline_.outputs) {
      const ir::Func& func = *pipeline_.find_func(output.func);
      const bool is_declared = !output.dims.empty() && output.dims[0].extent;
      const Region region = is_declared ? declared[call_.arguments.outputs.size()].shape()
                                        : any_region({}, func.dims.size(), true);
      for (int i = 0; i < func.tuple_size(); ++i) {
        call_.arguments.outputs.push_back(
            laid_out(func.type(i), region, call_.surroundings.emplace_back()));
      }
    }
  }

  void size_direct_inputs(int margin) {
    reference::Environment env(pipeline_, call_.arguments, false);
    env.bind_outputs(call_.arguments.outputs);
    const reference::Demands demands = reference::find_demands(env);
    for (size_t i = 0; i < pipeline_.inputs.size(); ++i) {
      const ir::Input& input = pipeline_.inputs[i];
      if (!is_read_directly(input)) continue;
      const auto demand = demands.find(input.name);
      Region region = demand != demands.end() ? reference::region_of(demand->second.box)
                                              : Region(input.dims.size());
      for (Dimension& dim : region) dim = {dim.min - margin, dim.extent + 2 * margin};
      call_.arguments.inputs[i] = filled(input.type, region);
    }
  }

  // A view into `around`: dense, cropped, permuted, strided or reversed; owned or lent.
  RawBuffer laid_out(Type type, const Region& region, RawBuffer& around) {
    const int rank = static_cast<int>(region.size());
    std::vector<int> order(rank), extents, starts, steps;
    std::iota(order.begin(), order.end(), 0);
    if (!is_plain_ && rank == 3 && layout_dice_.chance(35)) order = {2, 0, 1};
    if (!is_plain_ && layout_dice_.chance(15)) layout_dice_.shuffle(order);
    const bool is_lent = layout_dice_.chance(50);
    for (int d = 0; d < rank; ++d) {
      const bool is_padded = (!is_plain_ && layout_dice_.chance(50)) || d == order.back();
      steps.push_back(
          !is_plain_ && is_lent && layout_dice_.chance(20) ? layout_dice_.pick({2, 3, -1}) : 1);
      starts.push_back(is_padded && !is_plain_ ? layout_dice_.between(1, 3) : 0);
      extents.push_back(starts[d] + region[d].extent * std::abs(steps[d]) +
                        (is_padded ? layout_dice_.between(1, 5) : 0));
    }
    around = RawBuffer(type, extents, order);
    auto* data = static_cast<char*>(around.mutable_host());
    std::fill_n(data, around.number_of_elements() * type.bytes(), kPattern);
    RawBuffer view = around;
    Region shape = region;
    for (int d = 0; d < rank; ++d) {
      view = view.cropped(d, starts[d], region[d].extent).translated(d, region[d].min - starts[d]);
      const int64_t stride = around.shape()[d].stride;
      shape[d].stride = stride * steps[d];
      data += (starts[d] + (steps[d] < 0 ? std::max(region[d].extent - 1, 0) : 0)) * stride *
              type.bytes();
    }
    if (!is_lent || view.number_of_elements() == 0) return view;
    return {type, data, shape, std::make_shared<RawBuffer>(around)};
  }

  Lane element(Type type) {
    const uint64_t bits = dice_.bits();
    if (type.is_bool()) return {.u = bits & 1};
    if (!type.is_float()) {
      const uint64_t top = uint64_t{1} << (type.bits() - 1);
      return {.u = dice_.chance(45)   ? bits
                   : dice_.chance(80) ? bits % 20
                                      : dice_.pick({top, top - 1, ~uint64_t{0}})};
    }
    if (exact_ && dice_.chance(3))
      return {.f = dice_.pick<double>({NAN, INFINITY, -INFINITY, 3e9, -1e20, 0.5, 2.5, 0})};
    return {.f = (static_cast<double>(bits % 20001) / 10000 - 1) * (exact_ ? 30 : 1)};
  }

  RawBuffer filled(Type type, const Region& region) {
    RawBuffer around;
    const RawBuffer buffer = laid_out(type, region, around);
    const Array array = Array::writing("", buffer);
    Lane lanes[reference::kBatch];
    reference::for_each_row(region, [&](const std::vector<int>& start, int count) {
      std::generate_n(lanes, count, [&] { return element(type); });
      array.store(array.row(start), lanes, count);
    });
    return buffer;
  }

  const ir::Pipeline& pipeline_;
  // The rounds of a seed share a layout, and so mostly one compilation, which is what takes the
  // time.
  Dice dice_, layout_dice_;
  bool exact_, is_plain_;
  RandomCall call_;
};

std::string layout_text(const RawBuffer& buffer) {
  return concat(reference::region_text(buffer.shape()), " strides ",
                join(buffer.shape(), ",", [](const Dimension& dim) { return dim.stride; }));
}

}  // namespace

std::string RandomCall::describe(const ir::Pipeline& pipeline) const {
  std::vector<std::string> parts;
  for (size_t i = 0; i < arguments.inputs.size(); ++i) {
    parts.push_back(concat(pipeline.inputs[i].name, ' ', layout_text(arguments.inputs[i])));
  }
  for (size_t i = 0; i < arguments.params.size(); ++i) {
    const ir::Expr& value = arguments.params[i];
    parts.push_back(
        concat(pipeline.params[i].name, " = ", reference::to_text(value.type(), {value->index})));
  }
  for (const RawBuffer& output : arguments.outputs)
    parts.push_back(concat("output ", layout_text(output)));
  return join(parts, "; ");
}

bool RandomCall::wrote_outside() {
  for (size_t i = 0; i < surroundings.size(); ++i) {
    RawBuffer& output = arguments.outputs[i];
    RawBuffer pattern = output.copy();
    std::fill_n(static_cast<char*>(pattern.mutable_host()), io::bytes_of(pattern).size(), kPattern);
    output.copy_from(pattern);
    if (io::bytes_of(surroundings[i]).find_first_not_of(kPattern) != std::string_view::npos)
      return true;
  }
  return false;
}

RandomCall random_call(const ir::Pipeline& pipeline, uint64_t seed, int round, int margin) {
  return CallMaker(pipeline, seed, round).run(margin);
}

}  // namespace bromide::testing
