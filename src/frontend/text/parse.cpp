#include "frontend/text/parse.h"

#include "frontend/rules/definitions.h"
#include "frontend/rules/facts.h"
#include "frontend/rules/functions.h"
#include "frontend/text/declaration_parser.h"
#include "frontend/text/directive_parser.h"
#include "frontend/text/network_parser.h"
#include "support/files.h"

namespace bromide::text {
namespace {

using ir::Expr;
using ir::Op;
using rules::fail;
using rules::quote;
using Kind = Symbol::Kind;

class Parser {
 public:
  Parser(std::string_view text, const std::string& path, Scope scope,
         const std::optional<std::string>& folder, bool half_networks = false)
      : tokens_(text, path),
        scope_(std::move(scope)),
        declarations_(tokens_, scope_, expressions_, folder),
        networks_(tokens_, scope_, expressions_, folder, half_networks) {}

  Document pipeline() {
    Document document;
    located([&] {
      statements(&Parser::pipeline_statement);
      declarations_.finish();
      directives_.extract_facts();
      scope_.sort_funcs();
      document = {std::move(scope_.pipeline), directives_.finish()};
    });
    return document;
  }

  ir::Schedule schedule() {
    ir::Schedule result;
    located([&] {
      statements(&Parser::schedule_statement);
      expressions_.check_output_shapes();
      result = directives_.finish();
    });
    return result;
  }

 private:
  // The rules know no positions: the tokens remember which one is to blame.
  void located(FunctionRef<void()> work) {
    try {
      work();
    } catch (const CompileError& error) {
      ir::fail_at(tokens_.blamed(), error.what());
    } catch (const FileError& error) {
      throw FileError(ir::located(tokens_.blamed(), error.what()));
    }
  }

  void statements(void (Parser::*statement)()) {
    for (int count = 0; tokens_.next_statement(); ++count) {
      if (count == kMaxStatements) fail("the file has more than ", kMaxStatements, " statements.");
      if (tokens_.peek().is("bromide") && tokens_.peek(1).kind == Token::Kind::Integer) {
        version(count);
      } else {
        (this->*statement)();
      }
      tokens_.end_statement();
    }
  }

  void version(int statements_before) {
    tokens_.take();
    if (statements_before > 0) fail("the version must be the first statement.");
    const std::string version = tokens_.take().text;
    if (version != concat(kFormatVersion)) {
      fail("this file has format version ", version, ", and this Bromide reads version ",
           kFormatVersion, ". Use a newer Bromide.");
    }
  }

  // A keyword is one only before a name, so a buffer may be called `input`.
  bool keyword(std::string_view word) {
    return tokens_.peek().is(word) && tokens_.peek(1).is_name() && tokens_.accept(word);
  }

  void pipeline_statement() {
    if (keyword("input")) return declarations_.input();
    if (keyword("output")) return declarations_.output();
    if (keyword("param")) return declarations_.param();
    if (keyword("const")) return declarations_.constant();
    if (keyword("estimate")) return declarations_.estimate();
    if (keyword("domain")) return domain();
    if (keyword("let")) return let();
    if (tokens_.peek().is("require") && tokens_.peek(1).kind == Token::Kind::Text) return require();
    if (keyword("pipeline")) {
      scope_.pipeline.name = tokens_.take().text;
      return;
    }
    if (!tokens_.peek().is_name()) tokens_.fail_expected("a statement");
    if (tokens_.peek(1).is("(")) return definition();
    if (networks_.at_statement()) return networks_.statement();
    if (declarations_.at_promises()) return declarations_.promises();
    if (tokens_.peek(1).is(".") && tokens_.peek(2).is("where")) return where();
    if (tokens_.peek(1).is("=") && tokens_.peek(3).is("(") &&
        boundary_named(tokens_.peek(2).text)) {
      return boundary();
    }
    if (at_directive()) return directives_.statement();
    const Token first = tokens_.take();
    if (tokens_.peek().is("=")) {
      fail("a Func is defined with arguments, as in ", first.text,
           "(x) = ..., and an expression is named with 'let'.");
    }
    fail(quote(first.text), " starts no statement.",
         rules::suggestion(first.text, {"input", "output", "param", "const", "estimate", "domain",
                                        "let", "pipeline"}));
  }

  bool at_directive() {
    if (tokens_.peek(1).is(".")) return true;
    return tokens_.peek(1).is("=") && tokens_.peek(2).is_name() && tokens_.peek(3).is(".") &&
           tokens_.peek(5).is("(");
  }

  void schedule_statement() {
    if (keyword("let")) return let();
    if (!at_directive()) {
      fail("a schedule holds only directives, such as f.compute_root(). Definitions and ",
           "declarations belong in the .pipe file.");
    }
    directives_.statement();
  }

  void let() {
    const Token name = tokens_.take();
    tokens_.expect("=");
    Value value = expressions_.value();
    tokens_.blame(name.offset);
    scope_.declare(name, Kind::Let, 0, std::move(value));
  }

  // require "TEXT", ITEMS where CONDITION
  void require() {
    tokens_.take();
    std::vector<Expr> items;
    do {
      scope_.charge(1);
      const bool is_text = tokens_.peek().kind == Token::Kind::Text;
      items.push_back(is_text ? rules::text(tokens_.take().text) : expressions_.expr());
    } while (tokens_.accept(","));
    tokens_.expect("where");
    scope_.pipeline.requirements.push_back(rules::requirement(expressions_.expr(), items));
  }

  // The mins and extents of an input or constant, in the words of its declaration if it has any.
  std::vector<Expr> bounds_of(const Symbol& buffer) {
    std::vector<Expr> bounds;
    if (buffer.kind == Kind::Constant) {
      const ir::Constant& constant = scope_.pipeline.constants[buffer.index];
      for (size_t i = 0; i < constant.mins.size(); ++i) {
        bounds.push_back(ir::make_i32(constant.mins[i]));
        bounds.push_back(ir::make_i32(constant.extents[i]));
      }
      return bounds;
    }
    const ir::Input& input = scope_.pipeline.inputs[buffer.index];
    for (const ir::BufferDim& dim : input.dims) {
      const auto shape = [&](Op op) {
        return ir::make_symbol(op, Int(32), input.name, &dim - input.dims.data());
      };
      bounds.push_back(dim.min ? dim.min : shape(Op::BufferMin));
      bounds.push_back(dim.extent ? dim.extent : shape(Op::BufferExtent));
    }
    return bounds;
  }

  // Numbers in a row, which braces may group, up to the closer.
  void flat_list(std::string_view closer, std::string_view what, std::vector<Expr>& values) {
    if (tokens_.accept(closer)) return;
    do {
      scope_.charge(1);
      if (!tokens_.accept("{")) {
        values.push_back(expressions_.optional_index(what));
      } else {
        flat_list("}", what, values);
      }
    } while (tokens_.more(closer));
  }

  void domain() {
    const Token name = tokens_.take();
    tokens_.expect("(");
    const Symbol* buffer = tokens_.peek().is_name() ? scope_.find(tokens_.peek().text) : nullptr;
    std::vector<Expr> bounds;
    if (buffer != nullptr && (buffer->kind == Kind::Input || buffer->kind == Kind::Constant) &&
        tokens_.peek(1).is(")")) {
      bounds = bounds_of(*buffer);
      scope_.charge(bounds);
      tokens_.take();
      tokens_.take();
    } else {
      flat_list(")", "a bound of a domain", bounds);
    }
    tokens_.blame(name.offset);
    scope_.declare_domain(name, rules::make_domain(name.text, bounds));
    if (tokens_.accept("where")) restrict(name);
  }

  Symbol& domain_named(const Token& name) {
    Symbol* symbol = scope_.find(name.text);
    if (symbol == nullptr || symbol->kind != Kind::Domain) {
      fail(quote(name.text), " is not a domain.", rules::suggestion(name.text, scope_.names()));
    }
    return *symbol;
  }

  void restrict(const Token& name) {
    const Symbol& symbol = domain_named(name);
    const Expr condition = expressions_.expr();
    if (symbol.used) fail(quote(name.text), " is in use already. Give its conditions first.");
    rules::restrict_domain(scope_.domain(symbol), condition);
  }

  void where() {
    const Token name = tokens_.take();
    domain_named(name);
    tokens_.expect(".");
    tokens_.expect("where");
    tokens_.expect("(");
    restrict(name);
    tokens_.expect(")");
  }

  // NAME = KIND(SOURCE [, EXTERIOR] [, BOUNDS])
  void boundary() {
    const Token name = tokens_.take();
    tokens_.take();
    const rules::Boundary kind = *boundary_named(tokens_.take().text);
    tokens_.expect("(");
    const Token source = tokens_.expect_name("an input, a constant or a Func");
    const Symbol* symbol = scope_.find(source.text);
    if (symbol == nullptr || !symbol->is_callable()) {
      fail(quote(source.text), " is not an input, a constant or a Func.",
           rules::suggestion(source.text, scope_.names()));
    }
    const Callee callee = scope_.callee(*symbol);
    const std::vector<Expr> exterior =
        kind == rules::Boundary::ConstantExterior ? exterior_for(callee) : std::vector<Expr>();
    std::vector<Expr> bounds;
    if (tokens_.more(")")) {
      flat_list(")", "a bound of a boundary condition", bounds);
    } else if (symbol->kind == Kind::Func) {
      fail("a Func has no edges of its own. Give them, as in ", name_of(kind), "(", source.text,
           ", {{0, w}, {0, h}}).");
    } else {
      bounds = bounds_of(*symbol);
    }
    if (bounds.size() % 2 != 0) fail("bounds come in pairs of a min and an extent.");
    std::vector<rules::Span> spans;
    for (size_t i = 0; i < bounds.size(); i += 2) spans.push_back({bounds[i], bounds[i + 1]});
    std::vector<Expr> vars;
    for (int i = 0; i < callee.rank; ++i) {
      vars.push_back(symbol->kind == Kind::Func
                         ? scope_.pipeline.funcs[symbol->index].stages[0].args[i]
                         : ir::make_var(rules::implicit_var_name(i)));
    }
    tokens_.blame(name.offset);
    define(name, vars, rules::bounded_values(kind, vars, spans, callee, exterior));
  }

  std::vector<Expr> exterior_for(const Callee& source) {
    if (!tokens_.accept(",")) tokens_.fail_expected("',' and the value outside");
    const Value value = expressions_.value();
    if (value.elements.size() == 1) return {cast_value(source.types[0], value)};
    return value.tuple();
  }

  void define(const Token& name, const std::vector<Expr>& args, std::vector<Expr> values) {
    add_func(name, rules::define(name.text, args, std::move(values), domain_of_));
  }

  void add_func(const Token& name, ir::Func func) {
    func.stages[0].location = tokens_.at(name.offset);
    scope_.add_func(name, std::move(func));
  }

  std::vector<Expr> left_hand_args(bool is_first) {
    tokens_.expect("(");
    std::vector<Expr> args;
    if (tokens_.accept(")")) return args;
    do {
      const Token first = tokens_.peek();
      const Symbol* symbol = first.is_name() ? scope_.find(first.text) : nullptr;
      scope_.charge(1);
      args.push_back(expressions_.expr());
      if (is_first && symbol != nullptr && symbol->kind == Kind::Size &&
          args.back().op() == Op::Size) {
        fail(quote(first.text), " is a size, so it cannot be a Var too. Rename one of them.");
      }
    } while (tokens_.more(")"));
    return args;
  }

  std::optional<Op> assignment() {
    for (const Op op : {Op::Add, Op::Sub, Op::Mul, Op::Div}) {
      if (tokens_.accept(concat(ir::op_name(op), "="))) return op;
    }
    if (!tokens_.accept("=")) tokens_.fail_expected("'=', '+=', '-=', '*=' or '/='");
    return std::nullopt;
  }

  // NAME(ARGS)[ELEMENT] OP VALUE over DOMAIN
  void definition() {
    const Token name = tokens_.take();
    const Symbol* known = scope_.find(name.text);
    if (known != nullptr && known->kind != Kind::Func) {
      fail(quote(name.text), " is ", noun_for(known->kind), " and cannot be assigned to.");
    }
    const std::vector<Expr> args = left_hand_args(known == nullptr);
    int element = -1;
    if (tokens_.accept("[")) {
      if (known == nullptr) fail("define ", quote(name.text), " before updating one element.");
      const int last = scope_.pipeline.funcs[known->index].tuple_size() - 1;
      element = tokens_.expect_count("a tuple index", last);
      tokens_.expect("]");
    }
    const std::optional<Op> op = assignment();
    const Value value = expressions_.value();
    const ir::Domain* over = tokens_.accept("over")
                                 ? &scope_.domain(domain_named(tokens_.expect_name("a domain")))
                                 : nullptr;
    tokens_.blame(name.offset);
    if (known == nullptr && !op) {
      if (over != nullptr) fail("the first definition of a Func cannot have a domain.");
      return define(name, args, value.tuple());
    }
    std::vector<rules::Operand> operands;
    for (const Expr& e : value.tuple()) operands.emplace_back(e, value.is_literal);
    if (known == nullptr) {
      add_func(name, rules::implicit_start(name.text, args, *op, operands, domain_of_));
    }
    Symbol& symbol = *scope_.find(name.text);
    if (symbol.used) {
      fail(quote(name.text), " cannot be updated, since another Func uses it already. Put its ",
           "updates before its uses; an inline reduction counts as another Func.");
    }
    ir::Func& func = scope_.pipeline.funcs[symbol.index];
    std::vector<Expr> values = value.tuple();
    if (element >= 0) {
      values = scope_.callee(symbol)(args);
      values[element] = op ? rules::binary(*op, values[element], value.operand()) : value.expr();
    } else if (op) {
      values = rules::compound_values(func, args, *op, operands);
    }
    rules::update(func, args, std::move(values), domain_of_, over);
    func.stages.back().location = tokens_.at(name.offset);
    scope_.finish_stage(symbol);
  }

  struct DomainLookup {
    const Scope& scope;
    const ir::Domain* operator()(const Expr& var) const { return scope.domain_of(var); }
  };

  Tokens tokens_;
  Scope scope_;
  DomainLookup domain_of_{scope_};
  ExpressionParser expressions_{tokens_, scope_};
  DirectiveParser directives_{tokens_, scope_, expressions_};
  DeclarationParser declarations_;
  NetworkParser networks_;
};

}  // namespace

Document parse(std::string_view text, const std::string& path) {
  return Parser(text, path, {}, std::nullopt).pipeline();
}

Document load(const std::string& path, const NetworkSettings& networks) {
  if (network::is_model_path(path)) {
    const network::Options options{.half = networks.half, .sizes = networks.sizes};
    return {network::import(network::read_model(path), path, options)};
  }
  return Parser(MappedFile(path).bytes(), path, {}, folder_of(path), networks.half).pipeline();
}

ir::Schedule parse_schedule(std::string_view text, const ir::Pipeline& pipeline,
                            const std::string& path) {
  return Parser(text, path, Scope(pipeline), std::nullopt).schedule();
}

ir::Schedule load_schedule(const std::string& path, const ir::Pipeline& pipeline) {
  return parse_schedule(MappedFile(path).bytes(), pipeline, path);
}

}  // namespace bromide::text
