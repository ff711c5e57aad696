#include "ir/digest.h"

#include "ir/visit.h"
#include "support/hash.h"

namespace bromide::ir {
namespace {

/// Spells values out without ambiguity. A node's own 64-bit hash is too short to name content, so
/// each is spelled in full where it first occurs and by number afterwards.
class Encoder {
 public:
  template <typename... Values>
  void put(const Values&... values) {
    (add(values), ...);
  }
  std::string digest() const { return content_digest(bytes_); }

 private:
  void add(int64_t number) {
    auto rest = static_cast<uint64_t>(number);
    for (; rest >= 128; rest >>= 7) bytes_ += static_cast<char>(rest | 128);
    bytes_ += static_cast<char>(rest);
  }
  void add(const std::string& text) {
    add(static_cast<int64_t>(text.size()));
    bytes_ += text;
  }
  void add(Type type) { put(type.code(), type.bits(), type.lanes()); }

  template <typename T>
  void add(const std::vector<T>& items) {
    add(static_cast<int64_t>(items.size()));
    for (const T& item : items) add(item);
  }
  template <typename T>
  void add(const std::map<std::string, T>& items) {
    add(static_cast<int64_t>(items.size()));
    for (const auto& [name, item] : items) put(name, item);
  }

  void add(const Expr& e) {
    if (!e) return add(0);
    const auto [entry, is_new] = numbers_.emplace(e, static_cast<int64_t>(numbers_.size()) + 2);
    if (!is_new) return add(entry->second);
    put(1, static_cast<int>(e.op()), e.type(), e->name, e->index, e->args);
  }

  void add(const BufferDim& d) {
    put(d.min, d.extent, d.stride, d.estimated_min, d.estimated_extent);
  }
  void add(const Input& i) { put(i.name, i.type, i.dims, i.alignment); }
  void add(const Constant& c) {
    put(c.name, c.type, c.mins, c.extents, content_digest(c.bytes ? *c.bytes : std::string_view()));
  }
  void add(const Param& p) {
    put(p.name, p.type, p.default_value, p.estimate, p.lowest, p.highest);
  }
  void add(const SizeEstimate& s) { put(s.name, s.value); }
  void add(const DomainVar& v) { put(v.name, v.min, v.extent); }
  void add(const Definition& d) {
    put(d.args, d.values, d.domain.name, d.domain.vars, d.domain.predicate);
  }
  void add(const FuncDim& d) {
    put(d.var, d.bound_min, d.bound_extent, d.estimated_min, d.estimated_extent);
  }
  void add(const Func& f) { put(f.name, f.dims, f.stages); }
  void add(const Output& o) { put(o.func, o.dims, o.alignment); }
  void add(const Requirement& r) { put(r.condition, r.items); }
  void add(const DirectiveArg& a) { put(static_cast<int>(a.kind), a.text, a.value, a.items); }
  void add(const Directive& d) { put(d.func, d.stage, d.conditions, d.method, d.args, d.result); }
  void add(const KernelParam& p) {
    put(p.name, p.type, p.is_buffer, p.is_read, p.is_written, p.is_texture);
  }
  void add(const SharedArray& a) { put(a.name, a.type, a.offset_bytes); }
  void add(const Stmt& s) {
    put(static_cast<int>(s->kind), s->name, s->exprs, s->body, s->predicate,
        static_cast<int>(s->loop), s->lanes, s->atomic, static_cast<int>(s->memory), s->type);
  }

  std::string bytes_;
  ExprMap<int64_t> numbers_;
};

template <typename... Values>
std::string digest_of(const Values&... values) {
  Encoder encoder;
  encoder.put(values...);
  return encoder.digest();
}

}  // namespace

std::string digest(const Pipeline& p) {
  return digest_of(p.name, p.inputs, p.constants, p.params, p.size_estimates, p.funcs, p.outputs,
                   p.requirements);
}

std::string digest(const Schedule& schedule) { return digest_of(schedule); }

std::string digest(const Estimates& estimates) {
  return digest_of(estimates.extents, estimates.params);
}

std::string digest(const Kernel& k) {
  return digest_of(static_cast<int>(k.dialect), k.strict_float, k.compact, k.threads, k.params,
                   k.shared, k.body);
}

}  // namespace bromide::ir
