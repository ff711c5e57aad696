#include "ir/print.h"

#include "ir/instruction.h"
#include "ir/visit.h"
#include "support/text.h"

namespace bromide::ir {
namespace {

constexpr size_t kLongestInlineText = 72;

std::string node_text(const Expr& e, const std::vector<std::string>& args) {
  const std::string list = join(args, ", ");
  const std::string_view name = op_name(e.op());
  switch (e.op()) {
    case Op::Const:
      if (const auto real = as_float(e)) return concat(*real, e.type());
      if (e.type().is_bool()) return e->index != 0 ? "true" : "false";
      if (e.type().is_uint()) return concat(static_cast<uint64_t>(e->index), e.type());
      return e.type() == Int(32) ? concat(e->index) : concat(e->index, e.type());
    case Op::Var:
    case Op::Param:
    case Op::Size: return e->name;
    case Op::Text: return concat('"', e->name, '"');
    case Op::BufferMin:
    case Op::BufferExtent:
    case Op::BufferStride: return concat(e->name, '.', name, '(', e->index, ')');
    case Op::Call:
      return concat(e->name, '(', list, ')', e->index != 0 ? concat('[', e->index, ']') : "");
    case Op::Load:
      return concat(e->name, '[', list, e.type().is_vector() ? concat(" x", e.type().lanes()) : "",
                    ']');
    case Op::Instruction: return concat(name_of(instruction_of(e)), '(', list, ')');
    case Op::Lane: return concat(list, '[', e->index, ']');
    case Op::Thread: return e->index == 0 ? "thread" : concat("block.", "xyz"[e->index - 1]);
    case Op::Cast: return concat(e.type(), '(', list, ')');
    case Op::SaturatingCast: return concat(e.type(), "_sat(", list, ')');
    case Op::Reinterpret: return concat("reinterpret<", e.type(), ">(", list, ')');
    default: break;
  }
  if (name[0] >= 'a' && name[0] <= 'z') return concat(name, '(', list, ')');
  if (args.size() == 1) return concat(name, list);
  return concat('(', args[0], ' ', name, ' ', args[1], ')');
}

class Printer {
 public:
  std::string out;

  std::string text(const Expr& root) {
    for_each_node(root, [&](const Expr& e) {
      if (texts_.contains(e)) return;
      std::vector<std::string> args;
      for (const Expr& arg : e->args) args.push_back(short_text(arg));
      texts_.emplace(e, node_text(e, args));
    });
    return texts_.at(root);
  }

  void print(const Stmt& s) {
    if (s->kind != StmtKind::Block) line(heading(s));
    const bool nests = s->kind != StmtKind::Block && s->kind != StmtKind::Let;
    for (size_t i = 0; i < s->body.size(); ++i) {
      if (i == 1 && s->kind == StmtKind::If) line("else:");
      depth_ += nests ? 1 : 0;
      print(s->body[i]);
      depth_ -= nests ? 1 : 0;
    }
    if (nests && !s->body.empty()) texts_.clear();
  }

 private:
  std::string short_text(const Expr& e) {
    std::string& known = texts_.at(e);
    if (known.size() > kLongestInlineText) {
      const std::string name = concat('t', next_name_++);
      line(concat(name, " = ", known));
      known = name;
    }
    return known;
  }

  std::string list(const Stmt& s, size_t first, size_t last) {
    return join(std::span(s->exprs).subspan(first, last - first), ", ",
                [&](const Expr& e) { return text(e); });
  }

  std::string heading(const Stmt& s) {
    static constexpr const char* kLoops[] = {"for",        "parallel",  "unrolled",
                                             "vectorized", "gpu_block", "gpu_thread"};
    static constexpr const char* kMemories[] = {"", " in global", " in shared", " in private"};
    const size_t count = s->exprs.size();
    const std::string when = s->predicate ? " if " + text(s->predicate) : "";
    const char* assign = s->atomic ? " = atomic " : " = ";
    const char* memory = kMemories[static_cast<int>(s->memory)];
    switch (s->kind) {
      case StmtKind::For:
        return concat(kLoops[static_cast<int>(s->loop)], ' ', s->name, " < ", list(s, 0, 1), ':');
      case StmtKind::If: return concat("if ", list(s, 0, 1), ':');
      case StmtKind::Let: return concat("let ", s->name, " = ", list(s, 0, 1));
      case StmtKind::Provide: {
        const std::string target = list(s, 0, s->rank);
        return concat(s->name, '(', target, ')', assign, list(s, s->rank, count), when);
      }
      case StmtKind::Store: {
        const std::string target = list(s, 0, 1);
        return concat(s->name, '[', target, ']', assign, list(s, 1, 2), when);
      }
      case StmtKind::Realize:
        return concat("realize ", s->name, '(', list(s, 0, count), ')', memory, ':');
      case StmtKind::Allocate:
        return concat("allocate ", s->name, ": ", s->type, '[', list(s, 0, 1), ']', memory, ':');
      case StmtKind::Launch:
        return concat("launch on the ", s->loop == LoopKind::GpuBlock ? "GPU" : "CPU", " (",
                      list(s, 0, count), ") x ", s->block_size, ':');
      case StmtKind::Perform: return list(s, 0, 1);
      default: return "barrier";
    }
  }

  void line(const std::string& text) { out += concat(std::string(2 * depth_, ' '), text, '\n'); }

  ExprMap<std::string> texts_;
  size_t depth_ = 0;
  int next_name_ = 0;
};

}  // namespace

std::string to_string(const Expr& e) {
  if (!e) return "<undefined>";
  Printer printer;
  const std::string last = printer.text(e);
  return printer.out + last;
}

std::string to_string(const Stmt& s) {
  Printer printer;
  printer.print(s);
  return printer.out;
}

}  // namespace bromide::ir
