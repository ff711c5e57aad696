#include "frontend/dsl/schedule_source.h"

#include <cstdio>
#include <set>

#include "compile/library.h"

namespace bromide::dsl {
namespace {

using ir::DirectiveArg;
using ir::Op;

constexpr size_t kLineWidth = 96;

std::string type_source(Type type) {
  const char* kind = type.is_int()      ? "Int"
                     : type.is_uint()   ? "UInt"
                     : type.is_bfloat() ? "BFloat"
                                        : "Float";
  return concat(kind, '(', type.bits(), ')');
}

class SourceWriter {
 public:
  explicit SourceWriter(const ir::Pipeline& pipeline) : pipeline_(pipeline) {}

  std::string run(const ir::Schedule& schedule) {
    for (const ir::Directive& directive : schedule) add(directive);
    flush();
    return concat(declarations_, statements_);
  }

 private:
  std::string identifier(const std::string& name) {
    std::string result = compile::c_identifier(name);
    while (!taken_.insert(result).second) result += '_';
    return result;
  }

  std::string loop(const std::string& name) {
    std::string& known = loops_[name];
    if (known.empty()) {
      known = identifier(name);
      declarations_ += concat("const Var ", known, '(', c_literal(name), ");\n");
    }
    return known;
  }

  std::string func(const std::string& name) {
    if (const auto known = funcs_.find(name); known != funcs_.end()) return known->second;
    std::string source = concat("pipeline.get_func(", c_literal(name), ')');
    const size_t suffix = name.rfind("_step");
    if (pipeline_.find_func(name) == nullptr && suffix != std::string::npos &&
        funcs_.contains(name.substr(0, suffix))) {
      source = concat(funcs_.at(name.substr(0, suffix)), ".step(", c_literal(name), ')');
    }
    flush();
    statements_ += concat("Func ", funcs_[name] = identifier(name), " = ", source, ";\n");
    return funcs_[name];
  }

  std::string value(const ir::Expr& e) {
    const auto operands = [&] {
      return join(e->args, ", ", [&](const ir::Expr& arg) { return value(arg); });
    };
    const std::string_view name = ir::op_name(e.op());
    switch (e.op()) {
      case Op::Const: return constant(e);
      case Op::Text: return c_literal(e->name);
      case Op::Param: return concat("pipeline.parameter(", c_literal(e->name), ").expr()");
      case Op::BufferMin:
      case Op::BufferExtent:
      case Op::BufferStride: {
        const std::string buffer =
            pipeline_.find_output(e->name) != nullptr
                ? concat("pipeline.get_func(", c_literal(e->name), ").output_buffer()")
                : concat("OutputImageParam(pipeline.parameter(", c_literal(e->name), "))");
        return concat(buffer, ".dim(", e->index, ").", name, "()");
      }
      case Op::Cast:
      case Op::SaturatingCast:
      case Op::Reinterpret: return concat(name, '(', type_source(e.type()), ", ", operands(), ')');
      default: break;
    }
    if (e->args.size() != 2 || (name[0] >= 'a' && name[0] <= 'z'))
      return concat(name, '(', operands(), ')');
    return concat('(', value(e[0]), ' ', name, ' ', value(e[1]), ')');
  }

  static std::string constant(const ir::Expr& e) {
    if (e.type() == Int(32)) return concat(e->index);
    std::string number = concat("int64_t{", e->index, '}');
    if (const auto real = ir::as_float(e)) {
      char digits[32];
      std::snprintf(digits, sizeof digits, "%a", *real);
      number = digits;
    }
    return concat("cast(", type_source(e.type()), ", Expr(", number, "))");
  }

  std::string argument(const DirectiveArg& arg, bool is_func) {
    switch (arg.kind) {
      case DirectiveArg::Kind::Name: return is_func ? func(arg.text) : loop(arg.text);
      case DirectiveArg::Kind::Value: return value(arg.value);
      case DirectiveArg::Kind::Word:
        return arg.text.starts_with("Var::") ? arg.text + "()" : arg.text;
      case DirectiveArg::Kind::List: break;
    }
    return concat(
        '{', join(arg.items, ", ", [&](const auto& item) { return argument(item, false); }), '}');
  }

  std::string arguments(const ir::Directive& directive) {
    const std::string& method = directive.method;
    const std::vector<DirectiveArg>& args = directive.args;
    if (method == "rfactor") {
      const auto pair = [&](const std::vector<DirectiveArg>& names) {
        return concat("RVar(", c_literal(names[0].text), "), ", loop(names[1].text));
      };
      if (args.size() == 2) return pair(args);
      return concat("{{",
                    join(args[0].items, "}, {", [&](const auto& arg) { return pair(arg.items); }),
                    "}}");
    }
    const bool takes_funcs = method == "in" || method == "clone_in" || method == "join";
    const bool places = method == "compute_at" || method == "store_at" || method == "hoist_storage";
    std::vector<std::string> spelled;
    for (const DirectiveArg& arg : args)
      spelled.push_back(argument(arg, takes_funcs || (places && spelled.empty())));
    const std::string list = join(spelled, ", ");
    if (takes_funcs && args.size() > 1) return concat('{', list, '}');
    return places && args.size() == 3 ? concat("LoopLevel(", list, ')') : list;
  }

  void add(const ir::Directive& directive) {
    // These have no effect, and what they name is not always a loop.
    if (directive.method == "prefetch" || directive.method == "compute_with") return;
    std::string receiver = func(directive.func);
    if (directive.stage > 0) receiver += concat(".update(", directive.stage - 1, ')');
    for (const ir::Expr& condition : directive.conditions)
      receiver += concat(".specialize(", value(condition), ')');
    const std::string call = concat('.', directive.method, '(', arguments(directive), ')');
    if (!directive.result.empty()) {
      flush();
      const std::string name = funcs_[directive.result] = identifier(directive.result);
      statements_ += concat("Func ", name, " = ", receiver, call, ";\n");
      return;
    }
    if (receiver != receiver_ || line_.size() + call.size() > kLineWidth) flush();
    if (line_.empty()) line_ = receiver_ = receiver;
    line_ += call;
    if (directive.method.starts_with("specialize") || directive.method == "unscheduled") flush();
  }

  void flush() {
    if (!line_.empty()) statements_ += std::exchange(line_, "") + ";\n";
  }

  const ir::Pipeline& pipeline_;
  std::set<std::string> taken_{"pipeline", "cast", "select", "min", "max",
                               "Func",     "Var",  "RVar",   "Expr"};
  std::map<std::string, std::string> funcs_, loops_;
  std::string declarations_, statements_;
  std::string receiver_, line_;  // of the chain of calls at hand
};

}  // namespace

std::string c_literal(const std::string& text) {
  std::string spelled = "\"";
  for (const char letter : text) {
    const auto code = static_cast<unsigned char>(letter);
    const bool is_plain =
        code >= ' ' && code < 127 && letter != '"' && letter != '\\' && letter != '?';
    spelled += is_plain ? std::string(1, letter) : concat('\\', code >> 6, code >> 3 & 7, code & 7);
  }
  return spelled + '"';
}

std::string schedule_source(const ir::Schedule& schedule, const ir::Pipeline& pipeline) {
  return SourceWriter(pipeline).run(schedule);
}

std::string schedule_header(const ir::Schedule& schedule, const ir::Pipeline& pipeline,
                            const std::string& function) {
  std::string body = "  ";
  for (const char letter : schedule_source(schedule, pipeline))
    body += letter == '\n' ? "\n  " : std::string(1, letter);
  body.resize(body.size() - 2);
  return concat("// Generated by Bromide.\n#pragma once\n\n#include <bromide/bromide.h>\n\n",
                "inline void apply_schedule_", function,
                "(const bromide::Pipeline& pipeline, const bromide::Target& = {}) {\n",
                "  using namespace bromide;\n", body, "}\n");
}

}  // namespace bromide::dsl
