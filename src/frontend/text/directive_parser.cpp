#include "frontend/text/directive_parser.h"

#include "frontend/rules/facts.h"
#include "frontend/rules/functions.h"

namespace bromide::text {

using ir::Directive;
using ir::DirectiveArg;
using rules::fail;
using rules::quote;

namespace {

constexpr int kMaxStage = 1000000;

bool makes_func(std::string_view method) {
  return method == "in" || method == "clone_in" || method == "rfactor";
}

bool has_unknown(const std::vector<DirectiveArg>& args) {
  for (const DirectiveArg& arg : args) {
    if ((arg.kind == DirectiveArg::Kind::Value && !arg.value) || has_unknown(arg.items))
      return true;
  }
  return false;
}

std::string key_of(const std::vector<DirectiveArg>& args) {
  return join(args, "", [](const DirectiveArg& arg) {
    return concat(with_quotes(arg.text, '`'), arg.value ? arg.value->hash : 0, "{",
                  key_of(arg.items), "}");
  });
}

std::string key_of(const Directive& directive) {
  const auto hash_of = [](const ir::Expr& condition) { return condition->hash; };
  return concat(with_quotes(directive.func, '`'), directive.stage, "/",
                join(directive.conditions, "/", hash_of), directive.method, key_of(directive.args));
}

}  // namespace

void DirectiveParser::statement() {
  std::string result;
  if (tokens_.peek(1).is("=")) {
    result = tokens_.expect_name("a name").text;
    tokens_.take();
  }
  Directive next{.func = tokens_.expect_name("the name of a Func").text};
  const size_t first = schedule_.size();
  do {
    tokens_.expect(".");
    const Token method = tokens_.expect_name("a directive");
    tokens_.expect("(");
    scope_.charge(1 + next.conditions.size() + next.func.size() / 16);
    if (!result.empty() && makes_func(method.text)) {
      next.result = std::exchange(result, "");
    }
    call(next, method);
  } while (tokens_.peek().kind != Token::Kind::End);
  if (schedule_.size() == first) tokens_.fail_expected("a directive");
  if (!result.empty()) schedule_.back().result = result;
}

void DirectiveParser::call(Directive& next, const Token& method) {
  if (method.is("update")) {
    if (next.stage != 0 || !next.conditions.empty()) fail("update() must follow the Func's name.");
    const bool numbered = !tokens_.peek().is(")");
    next.stage = 1 + (numbered ? tokens_.expect_count("an update's number", kMaxStage) : 0);
    tokens_.expect(")");
    return;
  }
  next.method = method.text;
  next.location = tokens_.at(method.offset);
  if (method.is("specialize")) return specialize(next);
  next.args = arguments(")");
  if (next.result.empty() && makes_func(next.method)) next.result = unnamed_result(next);
  schedule_.push_back(next);
  if (!next.result.empty()) next = {.func = next.result};
}

// On the way to a refinement, a specialisation that exists already is only named.
void DirectiveParser::specialize(Directive& next) {
  const ir::Expr condition = expressions_.uniform("the condition of specialize");
  if (!condition.type().is_bool()) {
    fail("the condition of specialize must be bool, but it is ", condition.type(), ".");
  }
  tokens_.expect(")");
  next.args = {DirectiveArg::of(condition)};
  if (specializations_.insert(key_of(next)).second || tokens_.peek().kind == Token::Kind::End) {
    schedule_.push_back(next);
  }
  next.conditions.push_back(condition);
}

// As in C++, asking again for the same wrapper gives the same Func.
std::string DirectiveParser::unnamed_result(const Directive& directive) {
  std::string& name = unnamed_results_[key_of(directive)];
  if (name.empty() || directive.method == "rfactor") {
    name = scope_.fresh_name(concat(directive.func.substr(0, 100), '_', directive.method));
  }
  return name;
}

std::vector<DirectiveArg> DirectiveParser::arguments(std::string_view closer) {
  std::vector<DirectiveArg> args;
  if (tokens_.accept(closer)) return args;
  do {
    scope_.charge(1);
    if (tokens_.peek().is("LoopLevel") && tokens_.peek(1).is("(")) {
      tokens_.take();
      tokens_.take();
      for (DirectiveArg& part : arguments(")")) args.push_back(std::move(part));
    } else {
      args.push_back(argument());
    }
  } while (tokens_.more(closer));
  return args;
}

DirectiveArg DirectiveParser::argument() {
  if (tokens_.accept("{")) return DirectiveArg::list(arguments("}"));
  if (tokens_.accept("?")) return DirectiveArg::of({});
  if (tokens_.peek().kind == Token::Kind::Text) {
    return DirectiveArg::of(rules::text(tokens_.take().text));
  }
  if (tokens_.peek().kind == Token::Kind::Word && tokens_.peek(1).is("::")) {
    std::string word = tokens_.take().text;
    while (tokens_.accept("::")) word += "::" + tokens_.expect_name("a name").text;
    if (tokens_.accept("(")) tokens_.expect(")");
    return DirectiveArg::word(word);
  }
  if (std::optional<DirectiveArg> name = name_argument()) return *name;
  return DirectiveArg::of(expressions_.uniform("an argument of a directive"));
}

bool DirectiveParser::ends_argument(size_t ahead) {
  const Token& token = tokens_.peek(ahead);
  return token.is(",") || token.is(")") || token.is("}");
}

std::optional<DirectiveArg> DirectiveParser::name_argument() {
  const Token first = tokens_.peek();
  if (!first.is_name()) return std::nullopt;
  const auto skip = [&](int count) {
    while (count-- > 0) tokens_.take();
  };
  if (first.is("var") && tokens_.peek(1).is("(")) {
    skip(2);
    const std::string name = tokens_.expect_name("the name of a Var").text;
    tokens_.expect(")");
    return DirectiveArg::name(name);
  }
  if (tokens_.peek(1).is(".") && tokens_.peek(2).is("update") && tokens_.peek(3).is("(")) {
    skip(4);
    const bool numbered = !tokens_.peek().is(")");
    const int update = numbered ? tokens_.expect_count("an update's number", kMaxStage) : 0;
    tokens_.expect(")");
    return DirectiveArg::list(
        {DirectiveArg::name(first.text), DirectiveArg::of(ir::make_i32(update + 1))});
  }
  if (tokens_.peek(1).is(".") && tokens_.peek(2).kind != Token::Kind::End && ends_argument(3)) {
    skip(2);
    return DirectiveArg::name(concat(first.text, '.', tokens_.take().text));
  }
  const Symbol* symbol = scope_.find(first.text);
  const bool is_constant = first.kind == Token::Kind::Word && constant_named(first.text);
  if (!ends_argument(1) || is_constant || (symbol != nullptr && symbol->is_value())) {
    return std::nullopt;
  }
  skip(1);
  if (symbol != nullptr && symbol->kind == Symbol::Kind::Domain) {
    const ir::Domain& domain = scope_.domain(*symbol);
    if (domain.vars.size() == 1) return DirectiveArg::name(domain.vars[0].name);
  }
  return DirectiveArg::name(first.text);
}

void DirectiveParser::extract_facts() {
  std::erase_if(schedule_, [&](const Directive& directive) {
    const Symbol* symbol = scope_.find(directive.func);
    if (symbol == nullptr || symbol->kind != Symbol::Kind::Func) return false;
    tokens_.blame(directive.location.offset);
    return rules::apply_fact(scope_.pipeline.funcs[symbol->index], directive);
  });
}

ir::Schedule DirectiveParser::finish() {
  for (const Directive& directive : schedule_) {
    if (!has_unknown(directive.args)) continue;
    tokens_.blame(directive.location.offset);
    fail("'?' cannot be an argument of ", quote(directive.method), " here.");
  }
  return std::move(schedule_);
}

}  // namespace bromide::text
