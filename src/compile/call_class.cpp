#include "compile/call_class.h"

#include <bromide/error.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <set>

#include "ir/visit.h"
#include "runtime/jit.h"
#include "support/text.h"

namespace bromide::compile {
namespace {

using Kind = rt::ArgumentInfo::Kind;

/// Channel counts are classes of their own. Beyond them, a class spans a factor of four.
int size_class(int extent) {
  if (extent <= 4) return std::max(extent, 1);
  return 3 + (std::bit_width(static_cast<unsigned>(extent - 1)) + 1) / 2;
}

bool is_estimated(const ir::Pipeline& pipeline, const ir::Expr& extent) {
  return extent && !ir::any_node(extent, [&](const ir::Expr& e) {
           if (e.op() == ir::Op::Const || !e->args.empty()) return false;
           const auto same = [&](const ir::SizeEstimate& size) { return size.name == e->name; };
           const auto& sizes = pipeline.size_estimates;
           return e.op() != ir::Op::Size || std::none_of(sizes.begin(), sizes.end(), same);
         });
}

std::vector<bool> lacking_estimates(const ir::Pipeline& pipeline,
                                    const std::vector<ir::BufferDim>& dims, const ir::Func* func) {
  std::vector<bool> lacking(func != nullptr ? func->dims.size() : dims.size(), true);
  for (size_t d = 0; d < lacking.size(); ++d) {
    if (d < dims.size() && (dims[d].estimated_extent || is_estimated(pipeline, dims[d].extent))) {
      lacking[d] = false;
    }
    if (func != nullptr &&
        (func->dims[d].estimated_extent || is_estimated(pipeline, func->dims[d].bound_extent))) {
      lacking[d] = false;
    }
  }
  return lacking;
}

std::set<std::string> params_in_domains(const ir::Pipeline& pipeline) {
  std::vector<ir::Expr> bounds;
  for (const ir::Func& func : pipeline.funcs) {
    for (const ir::Definition& stage : func.stages) {
      for (const ir::DomainVar& var : stage.domain.vars) bounds.push_back(var.extent);
    }
  }
  std::set<std::string> names;
  ir::for_each_node(bounds, [&](const ir::Expr& e) {
    if (e.op() == ir::Op::Param) names.insert(e->name);
  });
  return names;
}

bool needs_wide_indices(const RawBuffer& buffer) {
  double span = 0;
  double elements = 1;
  for (const Dimension& dim : buffer.shape()) {
    span += std::abs(static_cast<double>(dim.stride)) * (dim.extent - 1.0);
    elements *= dim.extent;
  }
  return elements > 0 && std::max(span + 1, elements) > INT32_MAX;
}

lower::BufferAssumption assumption_for(const RawBuffer& buffer, Backend backend) {
  const std::vector<Dimension>& shape = buffer.shape();
  lower::BufferAssumption assumption{.layout = rt::natural_layout(buffer, backend)};
  assumption.zero_mins =
      std::all_of(shape.begin(), shape.end(), [](const Dimension& dim) { return dim.min == 0; });
  if (assumption.layout.packed == 0) return assumption;
  const Dimension& innermost = shape[assumption.layout.order[0]];
  if (assumption.layout.packed == 2) assumption.interleaved_channels = innermost.extent;
  // A GPU gets a copy of host memory in any case. On the CPU, reading in place beats repacking.
  if (backend == Backend::Cpu && innermost.extent > 1 && innermost.stride != 1) {
    assumption.layout.packed = 0;
  }
  return assumption;
}

std::string describe(const rt::ArgumentInfo& parameter) {
  const char* kind = parameter.kind == Kind::Input    ? "input"
                     : parameter.kind == Kind::Output ? "output"
                                                      : "parameter";
  return concat("the ", kind, " '", parameter.name, "'");
}

void check_buffer(const rt::ArgumentInfo& parameter, const RawBuffer* buffer) {
  const bool defined = buffer != nullptr && buffer->defined();
  if (defined && buffer->type() == parameter.type && buffer->dimensions() == parameter.rank) return;
  const auto kind_of = [](Type type, int rank) {
    return concat("a buffer of ", type, " with ", rank, rank == 1 ? " dimension" : " dimensions");
  };
  throw RuntimeError(concat(describe(parameter), " must be ",
                            kind_of(parameter.type, parameter.rank), ", but it was given ",
                            defined ? kind_of(buffer->type(), buffer->dimensions()) : "none", "."));
}

bool fits(Type type, int64_t value, bool is_unsigned) {
  if (value < 0 && is_unsigned) return !type.is_int() && type.bits() == 64;
  if (value < 0) return type.is_int() && value >> (type.bits() - 1) == -1;
  const int magnitude_bits = type.bits() - (type.is_int() ? 1 : 0);
  return magnitude_bits >= 63 || value >> magnitude_bits == 0;
}

}  // namespace

std::string CallClass::key() const {
  std::string text =
      concat(sizes, variant.wide_indices ? "wide" : "narrow", variant.strips ? " strips" : "");
  for (const auto& [name, buffer] : variant.buffers) {
    text +=
        concat(";", join(buffer.layout.order, ","), " ", buffer.layout.packed, " ",
               buffer.layout.alignment, " ", buffer.interleaved_channels, " ", buffer.zero_mins);
  }
  return text;
}

Classifier::Classifier(const ir::Pipeline& pipeline, const rt::Bundle& interface, bool sizes_matter)
    : interface_(interface) {
  for (const ir::Input& input : pipeline.inputs) {
    traits_.push_back({input.name, lacking_estimates(pipeline, input.dims, nullptr)});
  }
  const std::set<std::string> bounding = params_in_domains(pipeline);
  for (const ir::Param& param : pipeline.params) {
    traits_.push_back({param.name, {}, !param.estimate && bounding.contains(param.name)});
  }
  for (const ir::Output& output : pipeline.outputs) {
    const ir::Func* func = pipeline.find_func(output.func);
    traits_.insert(traits_.end(), func->tuple_size(),
                   {output.func, lacking_estimates(pipeline, output.dims, func)});
  }
  if (!sizes_matter) traits_.assign(traits_.size(), {});
}

void Classifier::check(CallArguments arguments, bool with_outputs) const {
  const std::vector<rt::ArgumentInfo>& parameters = interface_.arguments;
  const auto is_needed = [&](const auto& p) { return with_outputs || p.kind != Kind::Output; };
  const auto needed =
      static_cast<size_t>(std::count_if(parameters.begin(), parameters.end(), is_needed));
  if (arguments.size() < needed || arguments.size() > parameters.size()) {
    throw RuntimeError(concat("'", interface_.name, "' takes ", parameters.size(), " arguments (",
                              join(parameters, ", ", [](const auto& p) { return p.name; }),
                              "), but it was given ", arguments.size(), "."));
  }
  for (size_t i = 0; i < needed; ++i) {
    if (parameters[i].kind != Kind::Scalar) {
      check_buffer(parameters[i], arguments[i].buffer());
    } else if (arguments[i].buffer() != nullptr) {
      throw RuntimeError(concat(describe(parameters[i]), " must be a number, not a buffer."));
    }
  }
}

CallClass Classifier::classify(CallArguments arguments, Backend backend) const {
  CallClass result;
  result.variant.strips = rt::may_need_strips(arguments, backend);
  for (size_t i = 0; i < arguments.size(); ++i) {
    const rt::ArgumentInfo& parameter = interface_.arguments[i];
    const Traits& traits = traits_[i];
    if (parameter.kind == Kind::Scalar) {
      const ir::Expr value = scalar_value(parameter, arguments[i]);
      if (!value || !parameter.type.is_int_or_uint()) continue;
      result.estimates.params[parameter.name] = value;
      if (traits.bounds_loop) result.loop_bounds += concat(i, "=", value->index, " ");
      continue;
    }
    const RawBuffer& buffer = *arguments[i].buffer();
    result.variant.buffers[parameter.name] = assumption_for(buffer, backend);
    result.variant.wide_indices |= needs_wide_indices(buffer);
    std::vector<int64_t> extents;
    for (size_t d = 0; d < traits.lacks_estimate.size(); ++d) {
      const int extent = buffer.shape()[d].extent;
      extents.push_back(std::max(extent, 1));
      if (traits.lacks_estimate[d]) result.sizes += concat(size_class(extent), " ");
    }
    if (!extents.empty()) result.estimates.extents[traits.estimate_name] = std::move(extents);
  }
  return result;
}

CallClass Classifier::usual(Backend backend) const {
  return {.variant = planar_variant(interface_, backend)};
}

ir::Expr scalar_value(const rt::ArgumentInfo& parameter, const CallArgument& argument) {
  using Given = CallArgument::Kind;
  if (argument.kind() == Given::Default) return {};
  const Type type = parameter.type;
  int64_t integer = argument.integer();
  bool is_unsigned = argument.kind() == Given::Unsigned;
  const double real = argument.kind() == Given::Real ? argument.real()
                      : is_unsigned ? static_cast<double>(static_cast<uint64_t>(integer))
                                    : static_cast<double>(integer);
  if (type.is_float()) return ir::make_float(type, real);
  bool whole = true;
  if (argument.kind() == Given::Real) {
    whole = real == std::floor(real) && real >= -0x1p63 && real < 0x1p64;
    is_unsigned = real >= 0;
    if (whole) {
      integer = is_unsigned ? static_cast<int64_t>(static_cast<uint64_t>(real))
                            : static_cast<int64_t>(real);
    }
  }
  if (!whole || !fits(type, integer, is_unsigned)) {
    throw RuntimeError(
        concat(describe(parameter), " is of type ", type, ", which cannot hold ", real, "."));
  }
  return ir::make_int(type, integer);
}

CallShapes::CallShapes(CallArguments arguments)
    : shapes_(arguments.size()),
      placements_(arguments.size()),
      crossing_(rt::crosses_in_bulk(arguments)) {
  for (size_t i = 0; i < arguments.size(); ++i) {
    const RawBuffer* buffer = arguments[i].buffer();
    if (buffer == nullptr) continue;
    shapes_[i] = buffer->shape();
    placements_[i] = rt::placement_class(*buffer);
  }
}

bool CallShapes::matches(CallArguments arguments) const {
  const auto same = [](const Dimension& a, const Dimension& b) {
    return a.min == b.min && a.extent == b.extent && a.stride == b.stride;
  };
  for (size_t i = 0; i < arguments.size(); ++i) {
    const RawBuffer* buffer = arguments[i].buffer();
    if (buffer != nullptr &&
        (placements_[i] != rt::placement_class(*buffer) ||
         !std::equal(shapes_[i].begin(), shapes_[i].end(), buffer->shape().begin(), same))) {
      return false;
    }
  }
  return crossing_ == rt::crosses_in_bulk(arguments);
}

}  // namespace bromide::compile
