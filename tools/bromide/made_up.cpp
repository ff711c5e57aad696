// The inputs that `bench` and `tune` make up.
#include <algorithm>
#include <cmath>
#include <map>

#include "analysis/fold.h"
#include "call.h"
#include "ir/visit.h"
#include "reference/array.h"
#include "support/hash.h"

namespace bromide::cli {
namespace {

using Kind = ProgramParameter::Kind;
using Sizes = std::map<std::string, int>;

// Wide integers stay small, as pipelines add and multiply them.
double value_range(Type type) {
  if (type.is_float()) return 1;
  if (type.bits() > 16) return 256;
  return std::ldexp(1.0, type.is_int() ? type.bits() - 1 : type.bits());
}

// Two or three dimensions make a smooth picture with a little noise, as timing depends on how alike
// neighbours are. Anything else, such as weights, is uniform noise.
void fill(RawBuffer& buffer, uint64_t seed) {
  const reference::Array array = reference::Array::writing("", buffer);
  const std::vector<Dimension>& shape = array.shape;
  const Type type = array.type;
  const bool is_picture = shape.size() == 2 || shape.size() == 3;
  const double range = value_range(type);
  reference::Lane lanes[reference::kBatch];
  uint64_t position = 0;
  reference::for_each_row(shape, [&](const std::vector<int>& start, int count) {
    const int c = shape.size() == 3 ? start[2] : 0;
    const double row =
        is_picture ? 0.5 + 0.22 * std::cos(23.0 * start[1] / shape[1].extent + 2 * c) : 0;
    for (int i = 0; i < count; ++i) {
      const double noise =
          std::ldexp(static_cast<double>(hash_combine(seed, position++) >> 11), -52) - 1;
      double level = type.is_float() ? noise : (noise + 1) / 2;
      if (is_picture)
        level = row + 0.22 * std::sin(19.0 * (start[0] + i) / shape[0].extent + c) + 0.03 * noise;
      if (type.is_float()) {
        lanes[i].f = level;
      } else {
        lanes[i].i = static_cast<int64_t>(level * range);
      }
    }
    array.store(array.row(start), lanes, count);
  });
}

// The Size that a dimension takes, or null.
const std::string* size_name(const Call& call, const Argument& input, size_t d) {
  if (call.pipeline == nullptr) return nullptr;
  const ir::Expr& extent = call.pipeline->find_input(input.parameter.name)->dims[d].extent;
  return extent && extent.op() == ir::Op::Size ? &extent->name : nullptr;
}

// The extent that follows from the sizes, as an adjoint's does from its output's.
std::optional<int64_t> promised_extent(const Call& call, const Argument& input, size_t d,
                                       const Sizes& sizes) {
  if (call.pipeline == nullptr) return std::nullopt;
  const ir::Expr& extent = call.pipeline->find_input(input.parameter.name)->dims[d].extent;
  return ir::as_int(ir::rewrite(extent, [&](const ir::Expr& e) {
    const bool is_known = e.op() == ir::Op::Size && sizes.contains(e->name);
    return is_known ? ir::make_i32(sizes.at(e->name)) : analysis::fold(e);
  }));
}

double elements(const Argument* input) {
  double count = 1;
  for (const int extent : input->parameter.estimated_extents) count *= extent;
  return count;
}

}  // namespace

void make_up_inputs(Call& call, const std::vector<int>& size) {
  const std::vector<Argument*> inputs = call.all(Kind::Input);
  if (inputs.empty()) return;
  const Argument* largest =
      *std::max_element(inputs.begin(), inputs.end(),
                        [](const auto* a, const auto* b) { return elements(a) < elements(b); });
  Sizes sizes;
  for (const Argument* input : inputs) {
    for (size_t d = 0; d < static_cast<size_t>(input->parameter.rank); ++d) {
      const std::string* name = size_name(call, *input, d);
      if (name == nullptr) continue;
      if (input->buffer.defined()) sizes[*name] = input->buffer.shape()[d].extent;
      if (input == largest && d < size.size()) sizes.emplace(*name, size[d]);
    }
  }
  for (Argument* input : inputs) {
    if (input->buffer.defined()) continue;
    std::vector<int> extents = input->parameter.estimated_extents;
    for (size_t d = 0; d < extents.size(); ++d) {
      if (input == largest && d < size.size()) extents[d] = size[d];
      if (const auto promised = promised_extent(call, *input, d, sizes))
        extents[d] = static_cast<int>(std::max<int64_t>(*promised, 0));
    }
    RawBuffer buffer(input->parameter.type, extents);
    fill(buffer, hash_bytes(input->parameter.name));
    call.bind(*input, buffer);
  }
}

std::vector<int> use_estimates(Call& call, const Request& request, std::vector<int> size) {
  make_up_inputs(call, size);
  for (Argument* param : call.all(Kind::Scalar)) {
    if (param->scalar.kind() != CallArgument::Kind::Default || call.pipeline == nullptr) continue;
    const ir::Expr& estimate = call.pipeline->find_param(param->parameter.name)->estimate;
    if (const auto value = ir::as_int(estimate)) param->scalar = *value;
    if (const auto value = ir::as_float(estimate)) param->scalar = *value;
  }
  if (!request.inputs.empty() || !size.empty()) return size;
  for (const Argument* output : call.all(Kind::Output)) {
    const std::vector<int>& extents = output->parameter.estimated_extents;
    if (extents.size() > size.size()) size = extents;
  }
  return size;
}

}  // namespace bromide::cli
