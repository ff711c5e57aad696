#include "frontend/onnx/import.h"

#include <algorithm>
#include <cctype>
#include <new>

#include "frontend/onnx/operation.h"
#include "support/large_stack.h"

namespace bromide::network {
namespace {

// A formula deeper than this gets a Func, which bounds the work of composing them.
constexpr int kDeepestFormula = 48;

const OperatorTable& operators() {
  static const OperatorTable table = [] {
    OperatorTable all;
    for (const auto add :
         {add_pointwise, add_convolutions, add_products, add_pooling, add_reductions,
          add_normalizations, add_shapes, add_indexing, add_resize})
      add(all);
    return all;
  }();
  return table;
}

std::string symbol_of(const Input& input, size_t axis) {
  const std::string& symbol = input.dims[axis].symbol;
  return symbol.empty() || symbol == "?" ? concat(input.name, '_', axis) : symbol;
}

class Importer {
 public:
  Importer(const Model& model, const Options& options)
      : model_(model), options_(options), builder_(options) {}

  ir::Pipeline run() {
    choose_outputs();
    refuse_unknown_sizes();
    const std::vector<const Node*> nodes = needed_nodes();
    refuse_unsupported(nodes);
    std::vector<ir::Input> inputs = options_.sources.empty() ? name_inputs() : bind_sources();
    std::vector<std::string> names = options_.output_names;
    while (names.size() < outputs_.size())
      names.push_back(builder_.reserve(outputs_[names.size()]));
    for (size_t i = 0; i < inputs.size(); ++i) declare(model_.inputs[i], inputs[i]);
    for (const Node* node : nodes) import_node(*node);
    for (size_t i = 0; i < names.size(); ++i) builder_.add_output(names[i], tensor(outputs_[i]));
    ir::Pipeline pipeline = builder_.finish();
    pipeline.inputs = std::move(inputs);
    return pipeline;
  }

 private:
  void choose_outputs() {
    outputs_ = model_.outputs;
    if (outputs_.empty()) fail("the model has no outputs.");
    if (std::ranges::count(outputs_, "") + std::ranges::count(model_.inputs, "", &Input::name) > 0)
      fail("an input or an output of the model has no name. Export it again.");
    if (options_.output_names.size() > outputs_.size()) {
      fail("the model has only ", rules::count_of(outputs_.size(), "output"), ": ",
           join(outputs_, ", ", quote), ".");
    }
    if (!options_.output_names.empty()) outputs_.resize(options_.output_names.size());
  }

  void refuse_unknown_sizes() const {
    const std::vector<std::string> symbols = symbolic_sizes(model_);
    for (const auto& entry : options_.sizes) {
      if (std::count(symbols.begin(), symbols.end(), entry.first) > 0) continue;
      fail("the model has no symbolic size ", quote(entry.first),
           ". It has: ", symbols.empty() ? "none" : join(symbols, ", ", quote), ".");
    }
  }

  // Also counts how often each tensor's values are read.
  std::vector<const Node*> needed_nodes() {
    std::vector<const Node*> nodes;
    for (const std::string& name : outputs_) ++reads_[name];
    for (auto node = model_.nodes.rbegin(); node != model_.nodes.rend(); ++node) {
      if (std::none_of(node->outputs.begin(), node->outputs.end(),
                       [&](const std::string& name) { return reads_.contains(name); })) {
        continue;
      }
      nodes.push_back(&*node);
      for (const std::string& name : node->inputs) {
        if (name.empty()) continue;
        reads_[name] += node->type == "Shape" || node->type == "Size" ? 0 : 1;
        if (is_product(node->type)) product_operands_.insert(name);
      }
    }
    std::reverse(nodes.begin(), nodes.end());
    return nodes;
  }

  static bool is_product(const std::string& type) {
    return type == "Conv" || type == "ConvTranspose" || type == "Gemm" || type == "MatMul";
  }

  void refuse_unsupported(const std::vector<const Node*>& nodes) const {
    std::map<std::string, size_t> missing;
    for (const Node* node : nodes) {
      if (!operators().contains(node->type)) ++missing[node->type];
    }
    const auto counted = [](const auto& entry) {
      return concat(quote(entry.first), " (", rules::count_of(entry.second, "node"), ")");
    };
    if (!missing.empty()) {
      fail("the model uses operators that Bromide does not support: ", join(missing, ", ", counted),
           ". Export it without them, and write those steps as stages around the network.");
    }
    if (model_.opset < 1 && !nodes.empty()) fail("the model names no opset. Export it again.");
  }

  std::vector<ir::Input> name_inputs() {
    std::vector<ir::Input> inputs;
    for (const Input& input : model_.inputs)
      inputs.push_back({builder_.reserve(input.name), input.type});
    return inputs;
  }

  // Undefined if it is still open.
  Expr known_extent(const Input& input, size_t axis) const {
    if (input.dims[axis].value) return ir::make_i32(*input.dims[axis].value);
    const std::string symbol = symbol_of(input, axis);
    if (const auto given = options_.sizes.find(symbol); given != options_.sizes.end()) {
      if (given->second < 0 || given->second > kMaxElements)
        fail("the size ", quote(symbol), " cannot be ", given->second, ".");
      return ir::make_i32(given->second);
    }
    const auto known = symbols_.find(symbol);
    return known == symbols_.end() ? Expr() : known->second;
  }

  void declare(const Input& input, ir::Input& buffer) {
    Shape shape;
    for (size_t axis = 0; axis < input.dims.size(); ++axis) {
      Expr extent = known_extent(input, axis);
      if (const std::string symbol = symbol_of(input, axis); !extent)
        extent = symbols_[symbol] = builder_.symbolic_size(builder_.reserve(symbol));
      shape.push_back(extent);
      buffer.dims.insert(buffer.dims.begin(), {ir::make_i32(0), extent});
    }
    const int rank = static_cast<int>(shape.size());
    define(input.name, builder_.source(buffer.name, input.type, shape, rank));
  }

  std::vector<ir::Input> bind_sources() {
    if (options_.sources.size() != model_.inputs.size()) {
      fail("the model takes ", rules::count_of(model_.inputs.size(), "input"), " (",
           join(model_.inputs, ", ", [](const Input& input) { return quote(input.name); }),
           "), but is given ", options_.sources.size(), ".");
    }
    for (const Source& source : options_.sources) builder_.reserve(source.name);
    for (size_t i = 0; i < model_.inputs.size(); ++i) bind(model_.inputs[i], options_.sources[i]);
    return {};
  }

  void bind(const Input& input, const Source& source) {
    const size_t rank = input.dims.size(), given = source.extents.size();
    const std::string what = concat("the model's input ", quote(input.name));
    if (source.type != input.type || given > rank) {
      fail(what, " is ", input.type, " with ", rules::count_of(rank, "dimension"), ", but ",
           quote(source.name), " is ", source.type, " with ", given, ".");
    }
    builder_.set_context(input.name, what);
    Shape shape(rank);
    for (size_t d = 0; d < rank; ++d) {
      const size_t axis = rank - 1 - d;
      const Expr own = known_extent(input, axis);
      const Expr wanted = d < given ? source.extents[d] : ir::make_i32(1);
      if (!own && !wanted) {
        fail(what, " leaves its size ", quote(symbol_of(input, axis)), " open. Give the sizes of ",
             quote(source.name), ".");
      }
      shape[axis] = !wanted ? own : builder_.simplify(wanted);
      if (own) {
        shape[axis] = builder_.require_equal(
            own, shape[axis],
            concat("in dimension ", d, ", the sizes of ", what, " and of ", quote(source.name)));
      } else {
        symbols_[symbol_of(input, axis)] = shape[axis];
      }
    }
    define(input.name, builder_.source(source.name, input.type, shape, static_cast<int>(given)));
  }

  void define(const std::string& name, Tensor value) {
    if (model_.constants.contains(name) || !tensors_.emplace(name, std::move(value)).second)
      fail("the tensor ", quote(name), " is defined twice.");
  }

  const Tensor& tensor(const std::string& name) {
    if (const auto known = tensors_.find(name); known != tensors_.end()) return known->second;
    const auto constant = model_.constants.find(name);
    if (constant == model_.constants.end())
      fail("the tensor ", quote(name), " is used, but nothing before defines it.");
    return tensors_[name] = builder_.constant(constant->second, name);
  }

  void import_node(const Node& node) {
    const std::string description =
        concat("the ", node.type, " node ", quote(node.name.empty() ? node.outputs[0] : node.name));
    try {
      builder_.set_context(node.outputs[0], description);
      std::vector<const Tensor*> inputs;
      std::vector<bool> are_shared;
      for (const std::string& name : node.inputs) {
        inputs.push_back(name.empty() ? nullptr : &tensor(name));
        are_shared.push_back(!name.empty() && reads_.at(name) > 1);
      }
      Operation operation(builder_, node, model_.opset, inputs, are_shared);
      operators().at(node.type)(operation);
      const std::vector<Tensor> results = operation.finish();
      for (size_t i = 0; i < node.outputs.size(); ++i) {
        const std::string& name = node.outputs[i];
        if (!reads_.contains(name)) continue;
        if (i >= results.size()) fail("its output ", quote(name), " is not supported.");
        define(name, settled(name, results[i]));
      }
    } catch (const NeedsConstant& error) {
      throw NeedsConstant(concat(description, ": ", error.what()), error.tensor);
    } catch (const Error& error) {
      fail(description, ": ", error.what());
    }
  }

  Tensor settled(const std::string& name, Tensor result) {
    result.name = name;
    result = builder_.folded(result);
    const bool is_shared = reads_.at(name) > 1 && result.value->reads_memory;
    if (result.data || (!is_shared && result.value->depth <= kDeepestFormula) ||
        builder_.elements(result)) {
      return result;
    }
    return product_operands_.contains(name) ? builder_.stored_compactly(result)
                                            : builder_.stored(result);
  }

  const Model& model_;
  const Options& options_;
  Builder builder_;
  std::vector<std::string> outputs_;
  std::map<std::string, int> reads_;
  std::set<std::string> product_operands_;
  std::map<std::string, Expr> symbols_;
  std::map<std::string, Tensor> tensors_;
};

}  // namespace

ir::Pipeline import(const Model& model, const Options& options) {
  ir::Pipeline pipeline;
  try {
    on_large_stack([&] { pipeline = Importer(model, options).run(); });
  } catch (const std::bad_alloc&) {
    fail("there is too little memory for the model's constants.");
  }
  return pipeline;
}

ir::Pipeline import(const Model& model, const std::string& path, const Options& options) {
  try {
    return import(model, options);
  } catch (const CompileError& error) {
    fail(path, ": ", error.what());
  }
}

std::vector<std::string> symbolic_sizes(const Model& model) {
  std::set<std::string> symbols;
  for (const Input& input : model.inputs) {
    for (size_t axis = 0; axis < input.dims.size(); ++axis) {
      if (!input.dims[axis].value) symbols.insert(symbol_of(input, axis));
    }
  }
  return {symbols.begin(), symbols.end()};
}

bool is_model_path(const std::string& path) {
  std::string ending = path.substr(std::min(path.rfind('.'), path.size()));
  for (char& letter : ending)
    letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return ending == ".onnx";
}

std::vector<std::string> supported_operators() {
  std::vector<std::string> names;
  for (const auto& entry : operators()) names.push_back(entry.first);
  return names;
}

}  // namespace bromide::network
