#include "frontend/onnx/operation.h"

#include <algorithm>

#include "frontend/onnx/sizes.h"

namespace bromide::network {

Operation::Operation(Builder& builder, const Node& node, int opset,
                     std::vector<const Tensor*> inputs, std::vector<bool> are_shared)
    : builder(builder),
      opset(opset),
      node_(node),
      inputs_(std::move(inputs)),
      are_shared_(std::move(are_shared)) {}

const Tensor& Operation::input(int input) const {
  if (!has(input)) fail("its input ", input, " is missing.");
  return *inputs_[input];
}

const Tensor& Operation::float_input(int position, int least_rank) const {
  const Tensor& tensor = input(position);
  if (!tensor.type.is_float())
    fail(quote(node_.inputs[position]), " must hold floats, not ", tensor.type, ".");
  if (tensor.rank() < least_rank) {
    fail(quote(node_.inputs[position]), " needs at least ", least_rank, " axes, but has the shape ",
         describe(tensor.shape), ".");
  }
  return tensor;
}

const Tensor& Operation::matching_input(int position) const {
  const Tensor& tensor = input(position);
  if (tensor.type != input(0).type) {
    fail(quote(node_.inputs[0]), " is ", input(0).type, ", but ", quote(node_.inputs[position]),
         " is ", tensor.type, ".");
  }
  return tensor;
}

Expr Operation::scalar(int position) const {
  const Tensor& tensor = input(position);
  if (element_count(tensor.shape) != 1)
    fail(quote(node_.inputs[position]), " must be one value, not ", describe(tensor.shape), ".");
  return tensor.at(Index(tensor.rank(), ir::make_i32(0)));
}

void Operation::needs_constant(int input) const {
  throw NeedsConstant(concat(quote(node_.inputs[input]),
                             " must be known before the network runs. Make it a constant."),
                      node_.inputs[input]);
}

std::vector<Expr> Operation::values(int position) const {
  const Tensor& tensor = input(position);
  if (tensor.data) {
    if (tensor.data->count() > kLargestStep) fail(quote(node_.inputs[position]), " is too long.");
    std::vector<Expr> all;
    for (int64_t i = 0; i < tensor.data->count(); ++i) all.push_back(tensor.data->element(i));
    return all;
  }
  const auto all = builder.elements(tensor);
  if (!all) needs_constant(position);
  return *all;
}

Shape Operation::sizes(int position) const {
  if (!input(position).type.is_int()) fail(quote(node_.inputs[position]), " must hold integers.");
  Shape all = values(position);
  for (Expr& size : all) size = builder.simplify(as_extent(size));
  return all;
}

Integers Operation::constant_integers(int position) const {
  const auto all = fixed_extents(sizes(position));
  if (!all) needs_constant(position);
  return *all;
}

std::vector<double> Operation::constant_reals(int position) const {
  std::vector<double> all;
  for (const Expr& value : values(position)) {
    if (value.op() != Op::Const) needs_constant(position);
    all.push_back(*ir::as_float(convert(Float(64), value)));
  }
  return all;
}

const Attribute* Operation::attribute(std::string_view name) {
  asked_.emplace(name);
  const auto found = node_.attributes.find(name);
  return found == node_.attributes.end() ? nullptr : &found->second;
}

int64_t Operation::integer(std::string_view name, std::optional<int64_t> otherwise) {
  const Attribute* given = attribute(name);
  if (given == nullptr && otherwise) return *otherwise;
  if (given == nullptr || given->integers.size() != 1)
    fail("it needs one integer as its attribute ", quote(name), ".");
  return std::clamp(given->integers[0], -kMaxElements, kMaxElements);
}

bool Operation::flag(std::string_view name, bool otherwise) {
  return integer(name, otherwise ? 1 : 0) != 0;
}

double Operation::real(std::string_view name, double otherwise) {
  const Attribute* given = attribute(name);
  if (given == nullptr) return otherwise;
  if (given->reals.size() != 1) fail("it needs one float as its attribute ", quote(name), ".");
  return given->reals[0];
}

std::string Operation::choice(std::string_view name, const std::vector<std::string>& choices) {
  const Attribute* given = attribute(name);
  if (given == nullptr || given->text.empty()) return choices[0];
  if (std::count(choices.begin(), choices.end(), given->text) == 0) {
    fail("its attribute ", quote(name), " is ", quote(given->text), ", and Bromide supports ",
         join(choices, ", "), ".");
  }
  return given->text;
}

std::optional<Integers> Operation::integers(std::string_view name, int position) {
  const Attribute* given = attribute(name);
  if (has(position)) return constant_integers(position);
  if (given == nullptr) return std::nullopt;
  Integers all = given->integers;
  for (int64_t& value : all) value = std::clamp(value, -kMaxElements, kMaxElements);
  return all;
}

Integers Operation::steps(std::string_view name, int count, int64_t least) {
  Integers all = integers(name).value_or(Integers(count, least));
  if (std::ssize(all) != count || std::any_of(all.begin(), all.end(), [&](int64_t value) {
        return value < least || value > kLargestStep;
      })) {
    fail("its attribute ", quote(name), " needs ", rules::count_of(count, "number"), " from ",
         least, " to ", kLargestStep, ", but is [", join(all, ", "), "].");
  }
  return all;
}

int Operation::axis(std::optional<int64_t> otherwise, int rank) {
  return checked_axis(integer("axis", otherwise), rank);
}

std::vector<Tensor> Operation::finish() {
  for (const auto& entry : node_.attributes) {
    // The standard leaves names that start with two underscores to tools.
    if (!asked_.contains(entry.first) && !entry.first.starts_with("__"))
      fail("its attribute ", quote(entry.first), " is not supported.");
  }
  return std::move(results_);
}

int checked_axis(int64_t axis, int rank) {
  if (axis < -rank || axis >= rank) fail("there is no axis ", axis, " among ", rank, ".");
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

std::vector<int> checked_axes(const Integers& axes, int rank) {
  std::vector<int> all;
  for (const int64_t axis : axes) {
    all.push_back(checked_axis(axis, rank));
    if (std::count(all.begin(), all.end(), all.back()) > 1)
      fail("the axis ", axis, " is repeated.");
  }
  return all;
}

std::vector<int> axes_from(int first, int end) {
  std::vector<int> axes;
  for (int axis = first; axis < end; ++axis) axes.push_back(axis);
  return axes;
}

}  // namespace bromide::network
