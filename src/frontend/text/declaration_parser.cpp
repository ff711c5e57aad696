#include "frontend/text/declaration_parser.h"

#include <limits>

#include "frontend/text/constants.h"

namespace bromide::text {

using ir::Expr;
using ir::Op;
using rules::count_of;
using rules::fail;
using rules::quote;
using Kind = Symbol::Kind;

namespace {

constexpr int kMaxAlignment = 1 << 20;

}  // namespace

// `?` promises nothing; otherwise EXTENT [from MIN] [stride STRIDE], where the min is 0 by default.
ir::BufferDim DeclarationParser::dimension(bool defines_sizes) {
  const Token& first = tokens_.peek();
  const Token& second = tokens_.peek(1);
  const bool alone = second.is(",") || second.is("]") || second.is("from") || second.is("stride");
  if (defines_sizes && first.is_name() && alone && scope_.find(first.text) == nullptr) {
    scope_.declare(first, Kind::Size, 0, ir::make_symbol(Op::Size, Int(32), first.text));
  }
  ir::BufferDim dim{.extent = expressions_.optional_index("a size")};
  if (ir::as_int(dim.extent).value_or(0) < 0) fail("a size cannot be negative.");
  if (dim.extent) dim.min = ir::make_i32(0);
  if (tokens_.accept("from")) dim.min = expressions_.optional_index("a min");
  if (tokens_.accept("stride")) dim.stride = expressions_.optional_index("a stride");
  return dim;
}

std::vector<ir::BufferDim> DeclarationParser::shape(bool defines_sizes) {
  if (!tokens_.accept("[")) tokens_.fail_expected("sizes in brackets, as in [w, h]");
  std::vector<ir::BufferDim> dims;
  if (tokens_.accept("]")) return dims;
  do {
    if (dims.size() == ir::kMaxRank) fail("a buffer has at most ", ir::kMaxRank, " dimensions.");
    dims.push_back(dimension(defines_sizes));
  } while (tokens_.more("]"));
  return dims;
}

void DeclarationParser::input() {
  const Token name = tokens_.take();
  tokens_.expect(":");
  const Type type = expressions_.type();
  std::vector<ir::BufferDim> dims = shape(true);
  tokens_.blame(name.offset);
  scope_.declare(name, Kind::Input, scope_.pipeline.inputs.size());
  scope_.pipeline.inputs.push_back({name.text, type, std::move(dims)});
}

void DeclarationParser::output() {
  const Token name = tokens_.take();
  if (tokens_.peek().is(":")) {
    tokens_.take();
    fail("an output has the type of its Func. Write: output ", name.text, "[w, h]");
  }
  ir::Output output{.func = name.text};
  if (tokens_.peek().is("[")) {
    output.dims = shape(false);
    shaped_outputs_.insert(name.text);
  }
  tokens_.blame(name.offset);
  scope_.declare_output(name, std::move(output));
  output_offsets_.push_back(name.offset);
}

void DeclarationParser::param() {
  const Token name = tokens_.take();
  tokens_.expect(":");
  ir::Param param{name.text, expressions_.type()};
  if (tokens_.accept("=")) param.default_value = expressions_.constant(param.type);
  tokens_.blame(name.offset);
  scope_.declare(name, Kind::Param, scope_.pipeline.params.size(),
                 ir::make_symbol(Op::Param, param.type, name.text));
  scope_.pipeline.params.push_back(std::move(param));
}

// Inner braces only help the eye. `bits(N)` gives an element's bits, for a NaN with a payload.
void DeclarationParser::elements(Type type, std::string& bytes) {
  if (tokens_.accept("{")) {
    if (tokens_.accept("}")) return;
    do {
      elements(type, bytes);
    } while (tokens_.more("}"));
  } else if (tokens_.peek().is("bits") && tokens_.peek(1).is("(")) {
    tokens_.take();
    tokens_.take();
    append_element(bytes, expressions_.constant(UInt(8 * type.bytes())));
    tokens_.expect(")");
  } else {
    append_element(bytes, expressions_.constant(type));
  }
}

void DeclarationParser::constant() {
  const Token name = tokens_.take();
  tokens_.expect(":");
  ir::Constant constant{name.text, expressions_.type()};
  double count = 1;
  for (const ir::BufferDim& dim : shape(false)) {
    const std::optional<int64_t> min = ir::as_int(dim.min);
    const std::optional<int64_t> extent = ir::as_int(dim.extent);
    if (!min || !extent || dim.stride || *min + *extent > std::numeric_limits<int32_t>::max()) {
      fail("the sizes and mins of a constant must be numbers within i32, without strides.");
    }
    constant.mins.push_back(static_cast<int>(*min));
    constant.extents.push_back(static_cast<int>(*extent));
    count *= static_cast<double>(*extent);
  }
  tokens_.expect("=");
  std::string bytes;
  if (tokens_.peek().kind == Token::Kind::Text) {
    const std::string file = tokens_.take().text;
    if (!folder_) fail("a constant can name a file only in a pipeline that is read from a file.");
    bytes = read_constant(*folder_, file, constant);
  } else {
    elements(constant.type, bytes);
  }
  tokens_.blame(name.offset);
  const size_t given = bytes.size() / constant.type.bytes();
  if (static_cast<double>(given) != count) {
    fail(quote(name.text), " has ", count, " elements, but is given ", count_of(given, "value"),
         ".");
  }
  constant.bytes = std::make_shared<const std::string>(std::move(bytes));
  scope_.declare(name, Kind::Constant, scope_.pipeline.constants.size());
  scope_.pipeline.constants.push_back(std::move(constant));
}

void DeclarationParser::estimate() {
  do {
    const Token name = tokens_.expect_name("a size or a parameter");
    const Symbol* symbol = scope_.find(name.text);
    if (symbol == nullptr || (symbol->kind != Kind::Size && symbol->kind != Kind::Param)) {
      fail(quote(name.text), " is not a size or a parameter declared above.",
           rules::suggestion(name.text, scope_.names()));
    }
    if (symbol->kind == Kind::Size && !estimated_sizes_.insert(name.text).second) {
      fail(quote(name.text), " has an estimate already.");
    }
    tokens_.expect("=");
    const Expr value = expressions_.constant(symbol->value.expr().type());
    if (symbol->kind == Kind::Param) {
      scope_.pipeline.params[symbol->index].estimate = value;
    } else {
      if (value->index < 0) fail("a size cannot be negative.");
      scope_.pipeline.size_estimates.push_back({name.text, value->index});
    }
  } while (tokens_.accept(","));
}

bool DeclarationParser::at_promises() {
  if (!tokens_.peek(1).is(".")) return false;
  const Symbol* symbol = scope_.find(tokens_.peek().text);
  const Token& method = tokens_.peek(2);
  if (method.is("dim") || method.is("set_host_alignment")) return true;
  return symbol != nullptr && (symbol->kind == Kind::Param ||
                               (symbol->kind == Kind::Input && method.is("set_estimates")));
}

void DeclarationParser::param_promise(ir::Param& param, const Token& method) {
  const auto limit = [&] {
    const Expr given = expressions_.uniform("a parameter's limit");
    Expr converted = rules::lossless_cast(param.type, given);
    if (!converted) fail("this limit does not fit ", param.type, ". Cast it.");
    return converted;
  };
  if (method.is("set_estimate")) {
    param.estimate = expressions_.constant(param.type);
  } else if (method.is("set_min_value")) {
    param.lowest = limit();
  } else if (method.is("set_max_value")) {
    param.highest = limit();
  } else if (method.is("set_range")) {
    param.lowest = limit();
    tokens_.expect(",");
    param.highest = limit();
  } else {
    tokens_.blame(method.offset);
    fail("a parameter has set_range, set_min_value, set_max_value and set_estimate, not ",
         quote(method.text), ".");
  }
}

void DeclarationParser::dim_promise(ir::BufferDim& dim, const Token& method) {
  const auto next = [&] { return expressions_.optional_index("a promise about a buffer"); };
  const auto set_extent = [&] {
    // The first occurrence of a size defines it.
    if (dim.extent && dim.extent.op() == Op::Size) {
      fail("this extent is the size ", quote(dim.extent->name), " already. Change its brackets.");
    }
    dim.extent = next();
  };
  if (method.is("set_min")) {
    dim.min = next();
  } else if (method.is("set_extent")) {
    set_extent();
  } else if (method.is("set_stride")) {
    dim.stride = next();
  } else if (method.is("set_bounds")) {
    dim.min = next();
    tokens_.expect(",");
    set_extent();
  } else if (method.is("set_estimate")) {
    dim.estimated_min = next();
    tokens_.expect(",");
    dim.estimated_extent = next();
  } else {
    tokens_.blame(method.offset);
    fail("a dimension has set_min, set_extent, set_stride, set_bounds and set_estimate, not ",
         quote(method.text), ".");
  }
}

void DeclarationParser::estimates_of(std::vector<ir::BufferDim>& dims) {
  tokens_.expect("{");
  for (ir::BufferDim& dim : dims) {
    if (&dim != dims.data()) tokens_.expect(",");
    tokens_.expect("{");
    dim_promise(dim, {Token::Kind::Word, "set_estimate"});
    tokens_.expect("}");
  }
  tokens_.expect("}");
}

void DeclarationParser::promises() {
  const Token name = tokens_.take();
  const Symbol* symbol = scope_.find(name.text);
  const bool is_param = symbol != nullptr && symbol->kind == Kind::Param;
  const bool is_input = symbol != nullptr && symbol->kind == Kind::Input;
  ir::Input* input = is_input ? &scope_.pipeline.inputs[symbol->index] : nullptr;
  ir::Output* output = scope_.find_output(name.text);
  if (!is_param && !is_input && output == nullptr) {
    fail(quote(name.text), " is not an input or an output declared above.",
         rules::suggestion(name.text, scope_.names()));
  }
  int dimension = -1;
  while (tokens_.accept(".")) {
    const Token method = tokens_.expect_name("a method");
    tokens_.expect("(");
    if (is_param) {
      param_promise(scope_.pipeline.params[symbol->index], method);
      tokens_.expect(")");
      continue;
    }
    std::vector<ir::BufferDim>& dims = is_input ? input->dims : output->dims;
    if (method.is("dim")) {
      dimension = tokens_.expect_count("a dimension", ir::kMaxRank - 1);
      if (static_cast<size_t>(dimension) >= dims.size()) {
        if (is_input || shaped_outputs_.contains(name.text)) {
          fail(quote(name.text), " has only ", count_of(dims.size(), "dimension"), ".");
        }
        dims.resize(dimension + 1);
      }
    } else if (method.is("set_host_alignment")) {
      const int bytes = tokens_.expect_count("an alignment", kMaxAlignment);
      if ((bytes & (bytes - 1)) != 0) fail("an alignment must be a power of two.");
      (is_input ? input->alignment : output->alignment) = bytes;
    } else if (method.is("set_estimates")) {
      estimates_of(dims);
    } else {
      if (dimension < 0) fail(quote(method.text), " must follow dim(...).");
      dim_promise(dims[dimension], method);
    }
    tokens_.expect(")");
  }
}

void DeclarationParser::finish() {
  if (scope_.pipeline.outputs.empty()) {
    fail("the pipeline has no output. Name one, as in: output f[w, h]");
  }
  for (size_t i = 0; i < output_offsets_.size(); ++i) {
    ir::Output& output = scope_.pipeline.outputs[i];
    tokens_.blame(output_offsets_[i]);
    const Symbol* symbol = scope_.find(output.func);
    if (symbol == nullptr) {
      fail("the output ", quote(output.func), " is never defined.",
           rules::suggestion(output.func, scope_.names()));
    }
    if (symbol->kind != Kind::Func) {
      fail("the output ", quote(output.func), " is ", noun_for(symbol->kind),
           ". Define a Func that copies it.");
    }
    const size_t rank = scope_.pipeline.funcs[symbol->index].dims.size();
    if (output.dims.size() > rank ||
        (output.dims.size() < rank && shaped_outputs_.contains(output.func))) {
      fail("the output ", quote(output.func), " is given ", count_of(output.dims.size(), "size"),
           ", but its Func has ", count_of(rank, "dimension"), ".");
    }
    output.dims.resize(rank);
  }
  expressions_.check_output_shapes();
}

}  // namespace bromide::text
