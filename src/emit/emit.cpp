#include "emit/emit.h"

#include <algorithm>
#include <set>

#include "emit/body_printer.h"
#include "emit/chaining.h"
#include "emit/textures.h"
#include "support/hash.h"
#include "support/large_stack.h"
#include "support/text.h"

namespace bromide::emit {
namespace {

constexpr std::string_view kSymbol = "\x03";
constexpr int64_t kMostValuesInCompany = 72, kLongKernel = 3000;
constexpr std::string_view kWholeWarps =
    "#ifdef cl_intel_required_subgroup_size\n"
    "__attribute__((intel_reqd_sub_group_size(32)))\n"
    "#endif\n";

// How a scalar travels from the host.
std::string carrier_type(Type type) {
  return concat(type.is_float() ? 'f' : 'i', type.bits() == 64 ? 64 : 32);
}

class KernelPrinter {
 public:
  explicit KernelPrinter(const ir::Kernel& kernel)
      : kernel_(kernel), dialect_(dialect_of(kernel.dialect)), body_(kernel, dialect_) {}

  std::string text(bool is_chained) {
    for (const ir::KernelParam& param : kernel_.params)
      param.is_buffer ? add_buffer(param) : add_scalar(param);
    if (is_chained) body_.line(kChainedStart);
    for (const ir::SharedArray& array : kernel_.shared) {
      const std::string offset = body_.value(array.offset_bytes);
      const std::string pointer = concat(dialect_.shared_space, memory_type(array.type), '*');
      body_.line(concat(pointer, " const ", body_.declare(array.name), " = (", pointer, ")((",
                        dialect_.shared_space, "u8*)shared_memory + ", offset, ");"));
    }
    body_.print(kernel_.body);
    return kernel_.dialect == ir::Dialect::Cpu ? cpu_text() : gpu_text();
  }

  const std::vector<std::string>& helpers() const { return body_.helpers(); }

 private:
  void add_param(const std::string& type, const std::string& qualifier, const std::string& name) {
    from_array_.push_back(concat("*(", type, "*)args[", params_.size(), ']'));
    params_.push_back(concat(type, ' ', qualifier, qualifier.empty() ? "" : " ", name));
  }

  void add_texture(const ir::KernelParam& param) {
    const std::string name = body_.declare(param.name);
    add_param("__read_only image2d_t", "", name);
    add_param("i64", "", name + "_offset");
  }

  void add_buffer(const ir::KernelParam& param) {
    if (param.is_texture) return add_texture(param);
    const std::string access = concat(dialect_.global_space, param.is_written ? "" : "const ");
    const std::string pointer = concat(access, memory_type(param.type), '*');
    const std::string name = body_.declare(param.name);
    // Other threads' stores to what a kernel also reads must stay visible across a barrier.
    const bool is_exclusive = !(param.is_read && param.is_written) || kernel_.threads == 1;
    const std::string qualifier(is_exclusive ? dialect_.restrict_keyword : "");
    if (kernel_.dialect != ir::Dialect::OpenCL) return add_param(pointer, qualifier, name);
    add_param(pointer, qualifier, name + "_base");
    add_param("i64", "", name + "_offset");
    body_.line(concat(pointer, " const ", name, " = (", pointer, ")((", access, "u8*)", name,
                      "_base + ", name, "_offset);"));
  }

  void add_scalar(const ir::KernelParam& param) {
    const std::string name = body_.declare(param.name);
    const std::string carrier = carrier_type(param.type);
    const std::string type = value_type(param.type);
    add_param(carrier, "", carrier == type ? name : name + "_passed");
    if (carrier != type)
      body_.line(concat("const ", type, ' ', name, " = (", type, ')', name, "_passed;"));
  }

  // A block idles at its barriers unless another runs beside it. The assembler does not know that,
  // and gives the seldom run code for the border as many registers as it likes. A short
  // kernel would take the limit as leave to use more.
  bool needs_company() const {
    int64_t held = 0;
    bool waits = false;
    ir::for_each_stmt(kernel_.body, [&](const ir::Stmt& s) {
      if (s->kind == ir::StmtKind::Allocate) held += ir::as_int(s->exprs[0]).value_or(0);
      waits = waits || s->kind == ir::StmtKind::Barrier;
    });
    int64_t nodes = 0;
    ir::for_each_node(ir::all_exprs(kernel_.body), [&](const ir::Expr&) { ++nodes; });
    return waits && kernel_.threads == 256 && held < kMostValuesInCompany && nodes > kLongKernel;
  }

  std::string gpu_text() {
    const bool is_cuda = kernel_.dialect == ir::Dialect::Cuda;
    if (!is_cuda && !kernel_.shared.empty()) params_.emplace_back("__local uint4* shared_memory");
    const std::string start = is_cuda ? concat("extern \"C\" __global__ void __launch_bounds__(",
                                               kernel_.threads, needs_company() ? ", 2) " : ") ")
                                      : concat("__kernel __attribute__((reqd_work_group_size(",
                                               kernel_.threads, ", 1, 1))) void ");
    const std::vector<ir::Expr> roots = ir::all_exprs(kernel_.body);
    bool shuffles = false;
    ir::for_each_node(roots, [&](const ir::Expr& e) { shuffles |= e.op() == ir::Op::Shuffle; });
    return concat(shuffles && !is_cuda ? kWholeWarps : "", start, kSymbol, "(\n    ",
                  join(params_, ",\n    "), ") {\n", body_.text(), "}\n");
  }

  // Compilers honour `restrict` on parameters only, hence the inner function.
  std::string cpu_text() {
    params_.insert(params_.end(), {"void* shared_memory", "i32 task"});
    from_array_.insert(from_array_.end(), {"scratch", "(i32)task"});
    return concat("static __attribute__((noinline)) void ", kSymbol, "_task(\n    ",
                  join(params_, ",\n    "), ") {\n", body_.text(), "}\n\nKERNEL void ", kSymbol,
                  "(void* const* args, i64 begin, i64 end, void* scratch) {\n  for (i64 task = "
                  "begin; task < end; ++task) {\n    ",
                  kSymbol, "_task(\n        ", join(from_array_, ",\n        "), ");\n  }\n}\n");
  }

  const ir::Kernel& kernel_;
  const Dialect& dialect_;
  BodyPrinter body_;
  std::vector<std::string> params_, from_array_;
};

std::string anonymous(const std::string& marked) {
  std::string text;
  bool in_name = false;
  for (const char letter : marked) {
    in_name = letter == kNameStart || (in_name && letter != kNameEnd);
    if (!in_name) text += letter;
  }
  return text;
}

// Nothing in it can end the comment or join it to the next line.
std::string as_comment(const std::string& words) {
  std::string text = "// Computes ";
  for (const char letter : words)
    text += letter < ' ' || letter > '~' || letter == '\\' || letter == '?' ? '_' : letter;
  return text + ".\n";
}

}  // namespace

KernelSource emit_kernel(const ir::Kernel& kernel, bool is_chained) {
  KernelSource source;
  on_large_stack([&] {
    KernelPrinter printer(kernel);
    const std::string marked = printer.text(is_chained);
    source.helpers = printer.helpers();
    if (is_chained) source.helpers.emplace_back(kChainingHelpers);
    if (std::ranges::any_of(kernel.params, &ir::KernelParam::is_texture))
      source.helpers.emplace_back(kTextureHelpers);
    source.symbol =
        "kernel_" + content_digest(concat(kernel.strict_float, anonymous(marked))).substr(0, 16);
    source.text = as_comment(kernel.label);
    for (const char letter : marked) {
      if (letter == kSymbol[0]) {
        source.text += source.symbol;
      } else if (letter != kNameStart && letter != kNameEnd) {
        source.text += letter;
      }
    }
  });
  return source;
}

std::string emit_unit(ir::Dialect id, bool strict_float,
                      const std::vector<const KernelSource*>& kernels) {
  const Dialect& dialect = dialect_of(id);
  std::string text = concat("// Generated by Bromide.\n",
                            strict_float ? dialect.strict_prelude : "", dialect.prelude);
  std::set<std::string_view> defined;
  for (const KernelSource* kernel : kernels) {
    for (const std::string& helper : kernel->helpers) {
      if (defined.insert(helper).second) text += concat('\n', helper);
    }
  }
  for (const KernelSource* kernel : kernels) text += concat('\n', kernel->text);
  return text;
}

}  // namespace bromide::emit
