#include "frontend/text/print.h"

#include <algorithm>

#include "frontend/text/constants.h"
#include "frontend/text/expression_printer.h"
#include "frontend/text/parse.h"
#include "frontend/text/tokens.h"
#include "support/files.h"

namespace bromide::text {
namespace {

using ir::DirectiveArg;
using ir::Expr;
using ir::Op;

constexpr size_t kLineWidth = 100;
constexpr size_t kMostElementsInline = 1024;

/// The file that holds a constant, or nothing to write it out.
using ConstantFiles = std::map<std::string, std::string>;

bool is_number(const Expr& e) { return e && e.op() == Op::Const; }

void collect_values(const std::vector<DirectiveArg>& args, std::vector<Expr>& values) {
  for (const DirectiveArg& arg : args) {
    values.push_back(arg.value);
    collect_values(arg.items, values);
  }
}

class Printer {
 public:
  Printer(const ir::Pipeline& pipeline, const ir::Schedule& schedule)
      : pipeline_(pipeline), schedule_(schedule), spell_(pipeline, schedule) {
    line("bromide ", kFormatVersion);
  }

  std::string pipeline(const ConstantFiles& files) {
    if (!pipeline_.name.empty()) line("pipeline ", print_name(pipeline_.name));
    out_ += '\n';
    for (const ir::Input& input : pipeline_.inputs) {
      line("input ", print_name(input.name), ": ", input.type, shape(input.dims));
    }
    for (const ir::Param& param : pipeline_.params) {
      line("param ", print_name(param.name), ": ", param.type,
           param.default_value ? " = " + print_number(param.default_value) : "");
    }
    for (const ir::Constant& entry : pipeline_.constants) constant(entry, files);
    for (const ir::Output& output : pipeline_.outputs) {
      line("output ", print_name(output.func), shape(output.dims));
    }
    // Whatever these mention has been declared by now.
    for (const ir::Input& input : pipeline_.inputs)
      promises(input.name, input.dims, input.alignment);
    for (const ir::Output& output : pipeline_.outputs) {
      promises(output.func, output.dims, output.alignment);
    }
    for (const ir::Param& param : pipeline_.params) limits(param);
    for (const ir::Requirement& entry : pipeline_.requirements) requirement(entry);
    estimates();
    for (const ir::Func& entry : pipeline_.funcs) func(entry);
    if (!schedule_.empty()) out_ += '\n';
    return schedule();
  }

  std::string schedule() {
    for (size_t first = 0; first < schedule_.size();) first = chain(first);
    return std::move(out_);
  }

 private:
  template <typename... Pieces>
  void line(const Pieces&... pieces) {
    out_ += concat(pieces..., "\n");
  }

  void prepare(const std::vector<Expr>& roots) { out_ += spell_.lets_for(roots); }

  static bool extent_fits_brackets(const Expr& e) {
    return e && (e.op() == Op::Size || ir::as_int(e).value_or(-1) >= 0);
  }

  static std::string shape(const std::vector<ir::BufferDim>& dims) {
    const auto dimension = [](const ir::BufferDim& dim) {
      const bool has_extent = extent_fits_brackets(dim.extent);
      std::string text = !has_extent             ? "?"
                         : is_number(dim.extent) ? print_number(dim.extent)
                                                 : print_name(dim.extent->name);
      const std::string min = is_number(dim.min) ? print_number(dim.min) : "?";
      if (min != (has_extent ? "0" : "?")) text += " from " + min;
      return is_number(dim.stride) ? text + " stride " + print_number(dim.stride) : text;
    };
    return concat("[", join(dims, ", ", dimension), "]");
  }

  void promises(const std::string& name, const std::vector<ir::BufferDim>& dims, int alignment) {
    for (size_t i = 0; i < dims.size(); ++i) {
      const ir::BufferDim& dim = dims[i];
      prepare({dim.min, dim.extent, dim.stride, dim.estimated_min, dim.estimated_extent});
      std::string calls;
      if (dim.min && !is_number(dim.min)) calls += concat(".set_min(", spell_(dim.min), ")");
      if (dim.extent && !extent_fits_brackets(dim.extent)) {
        calls += concat(".set_extent(", spell_(dim.extent), ")");
      }
      if (dim.stride && !is_number(dim.stride)) {
        calls += concat(".set_stride(", spell_(dim.stride), ")");
      }
      if (dim.estimated_min || dim.estimated_extent) {
        calls += concat(".set_estimate(", spell_(dim.estimated_min), ", ",
                        spell_(dim.estimated_extent), ")");
      }
      if (!calls.empty()) line(print_name(name), ".dim(", i, ")", calls);
    }
    if (alignment != 0) line(print_name(name), ".set_host_alignment(", alignment, ")");
  }

  void limits(const ir::Param& param) {
    prepare({param.lowest, param.highest});
    const std::string name = print_name(param.name);
    if (param.lowest && param.highest) {
      line(name, ".set_range(", spell_(param.lowest), ", ", spell_(param.highest), ")");
    } else if (param.lowest) {
      line(name, ".set_min_value(", spell_(param.lowest), ")");
    } else if (param.highest) {
      line(name, ".set_max_value(", spell_(param.highest), ")");
    }
  }

  void requirement(const ir::Requirement& requirement) {
    std::vector<Expr> roots = requirement.items;
    roots.push_back(requirement.condition);
    prepare(roots);
    line("require ", list(requirement.items), " where ", spell_(requirement.condition));
  }

  void estimates() {
    std::vector<std::string> items;
    for (const ir::SizeEstimate& size : pipeline_.size_estimates) {
      items.push_back(concat(print_name(size.name), " = ", size.value));
    }
    for (const ir::Param& param : pipeline_.params) {
      if (!param.estimate) continue;
      items.push_back(concat(print_name(param.name), " = ", print_number(param.estimate)));
    }
    if (!items.empty()) line("estimate ", join(items, ", "));
  }

  void constant(const ir::Constant& constant, const ConstantFiles& files) {
    std::vector<ir::BufferDim> dims;
    for (size_t i = 0; i < constant.mins.size(); ++i) {
      dims.push_back({ir::make_i32(constant.mins[i]), ir::make_i32(constant.extents[i])});
    }
    size_t line_start = out_.size();
    out_ += concat("const ", print_name(constant.name), ": ", constant.type, shape(dims), " = ");
    if (const auto file = files.find(constant.name); file != files.end()) {
      return line(with_quotes(file->second, '"'));
    }
    out_ += '{';
    const size_t size = constant.type.bytes();
    for (size_t at = 0; at < constant.bytes->size(); at += size) {
      const std::string text = element(constant.type, constant.bytes->substr(at, size));
      if (at > 0) out_ += ',';
      if (out_.size() - line_start + text.size() + 2 > kLineWidth) {
        out_ += "\n    ";
        line_start = out_.size() - 4;
      } else if (at > 0) {
        out_ += ' ';
      }
      out_ += text;
    }
    line("}");
  }

  static std::string element(Type type, const std::string& bytes) {
    const Expr value = element_from(type, bytes);
    std::string again;
    append_element(again, value);
    if (again == bytes) return print_number(value);
    return concat("bits(", print_number(element_from(UInt(8 * type.bytes()), bytes)), ")");
  }

  void func(const ir::Func& func) {
    out_ += '\n';
    for (const ir::Definition& stage : func.stages) definition(func, stage);
    for (const ir::FuncDim& dim : func.dims) {
      prepare({dim.bound_min, dim.bound_extent, dim.estimated_min, dim.estimated_extent});
      const auto fact = [&](std::string_view method, const Expr& min, const Expr& extent) {
        if (!min && !extent) return;
        line(print_name(func.name), ".", method, "(", spell_.name_argument(dim.var), ", ",
             spell_(min), ", ", spell_(extent), ")");
      };
      fact("bound", dim.bound_min, dim.bound_extent);
      fact("set_estimate", dim.estimated_min, dim.estimated_extent);
    }
  }

  void domain(const ir::Domain& domain) {
    ir::Domain& declared = domains_[domain.name];
    if (domain.vars.empty() || declared == domain) return;
    declared = domain;
    std::vector<Expr> bounds;
    for (const ir::DomainVar& var : domain.vars) bounds.insert(bounds.end(), {var.min, var.extent});
    prepare(bounds);
    const std::string name = print_name(domain.name);
    out_ += concat("domain ", name, "(", list(bounds), ")");
    if (!domain.predicate) return line("");
    const std::string lets = spell_.lets_for({&domain.predicate, 1}, domain);
    if (lets.empty()) return line(" where ", spell_(domain.predicate));
    line("\n", lets, name, ".where(", spell_(domain.predicate), ")");
  }

  std::string list(const std::vector<Expr>& exprs) const {
    return join(exprs, ", ", [&](const Expr& e) { return spell_(e); });
  }

  // `f(x) += e`, where the parser would make the same of it.
  static bool is_compound(const ir::Func& func, const ir::Definition& stage) {
    const Expr& value = stage.values[0];
    const bool arithmetic = value.op() >= Op::Add && value.op() <= Op::Div;
    return stage.values.size() == 1 && arithmetic &&
           value[0] == ir::make_call(value.type(), func.name, stage.args);
  }

  void definition(const ir::Func& func, const ir::Definition& stage) {
    domain(stage.domain);
    const bool compound = is_compound(func, stage);
    const std::vector<Expr> values = compound ? std::vector{stage.values[0][1]} : stage.values;
    std::vector<Expr> roots = stage.args;
    roots.insert(roots.end(), values.begin(), values.end());
    out_ += spell_.lets_for(roots, stage.domain);
    bool names_domain = stage.domain.vars.empty();
    for (const ir::DomainVar& var : stage.domain.vars) {
      for (const Expr& root : roots) names_domain = names_domain || ir::uses_var(root, var.name);
    }
    line(print_name(func.name), "(", list(stage.args), ") ",
         compound ? ir::op_name(stage.values[0].op()) : "", "= ",
         values.size() == 1 ? list(values) : concat("{", list(values), "}"),
         names_domain ? "" : " over " + print_name(stage.domain.name));
  }

  std::string arguments(const std::vector<DirectiveArg>& args) const {
    return join(args, ", ", [&](const DirectiveArg& arg) -> std::string {
      switch (arg.kind) {
        case DirectiveArg::Kind::Name: return spell_.name_argument(arg.text);
        case DirectiveArg::Kind::Value: return spell_(arg.value);
        case DirectiveArg::Kind::List: return concat("{", arguments(arg.items), "}");
        case DirectiveArg::Kind::Word: break;
      }
      const bool is_function = arg.text.starts_with("Var::") || arg.text.starts_with("LoopLevel::");
      return is_function ? arg.text + "()" : arg.text;
    });
  }

  static bool can_chain(const ir::Directive& directive) {
    return directive.result.empty() && directive.method != "specialize";
  }

  // Prints one line of directives for one stage, from `first`, and gives the next one's index.
  size_t chain(size_t first) {
    const ir::Directive& head = schedule_[first];
    std::vector<Expr> roots = head.conditions;
    collect_values(head.args, roots);
    size_t end = first + 1;
    for (; end < std::min(schedule_.size(), first + 16) && can_chain(head); ++end) {
      const ir::Directive& next = schedule_[end];
      std::vector<Expr> values;
      collect_values(next.args, values);
      const bool plain =
          std::ranges::all_of(values, [](const Expr& e) { return !e || is_number(e); });
      if (!can_chain(next) || !plain || next.func != head.func || next.stage != head.stage ||
          next.conditions != head.conditions) {
        break;
      }
      roots.insert(roots.end(), values.begin(), values.end());
    }
    prepare(roots);
    std::string text = head.result.empty() ? "" : print_name(head.result) + " = ";
    text += print_name(head.func);
    if (head.stage > 0) text += concat(".update(", head.stage - 1, ")");
    for (const Expr& condition : head.conditions) {
      text += concat(".specialize(", spell_(condition), ")");
    }
    size_t next = first;
    for (; next < end; ++next) {
      const ir::Directive& directive = schedule_[next];
      const std::string method = is_plain_word(directive.method) && directive.method != "update"
                                     ? directive.method
                                     : with_quotes(directive.method, '`');
      const std::string call = concat(".", method, "(", arguments(directive.args), ")");
      if (next > first && text.size() + call.size() > kLineWidth) break;
      text += call;
    }
    line(text);
    return next;
  }

  const ir::Pipeline& pipeline_;
  const ir::Schedule& schedule_;
  ExpressionPrinter spell_;
  std::map<std::string, ir::Domain> domains_;
  std::string out_;
};

}  // namespace

std::string print(const ir::Pipeline& pipeline, const ir::Schedule& schedule) {
  return Printer(pipeline, schedule).pipeline({});
}

std::string print_schedule(const ir::Schedule& schedule, const ir::Pipeline& pipeline) {
  return Printer(pipeline, schedule).schedule();
}

void save(const std::string& path, const ir::Pipeline& pipeline, const ir::Schedule& schedule) {
  const std::string name = file_name_of(path);
  const std::string stem = name.ends_with(".pipe") ? name.substr(0, name.size() - 5) : name;
  FileTransaction transaction;
  ConstantFiles files;
  for (const ir::Constant& constant : pipeline.constants) {
    if (constant.bytes->size() <= kMostElementsInline * constant.type.bytes()) continue;
    // The number keeps the files apart where the file system ignores letter case.
    const bool plain = is_plain_word(constant.name) && constant.name.size() < 64;
    const std::string file =
        concat(stem, ".", files.size(), plain ? "-" + constant.name : "", ".npy");
    transaction.write(join_path(folder_of(path), file), encode_constant(constant));
    files[constant.name] = file;
  }
  transaction.write(path, Printer(pipeline, schedule).pipeline(files));
  transaction.commit();
}

}  // namespace bromide::text
