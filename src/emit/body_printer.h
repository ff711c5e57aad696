// The statements of a kernel as C. Each shared subexpression is computed once, into a constant that
// is reused until its scope ends or a store may have changed what it read.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "emit/operations.h"
#include "ir/kernel.h"
#include "ir/visit.h"

namespace bromide::emit {

/// In the printer's text, the part of an identifier that comes from a user's name stands between
/// these, so that it can be left out when kernels are compared.
inline constexpr char kNameStart = '\x01';
inline constexpr char kNameEnd = '\x02';

class BodyPrinter {
 public:
  BodyPrinter(const ir::Kernel& kernel, const Dialect& dialect);

  /// A new identifier for `name`, which replaces any earlier one.
  std::string declare(const std::string& name);
  void line(const std::string& text);
  /// Text that can stand next to any operator. May add lines first.
  std::string value(const ir::Expr& e);
  void print(const ir::Stmt& s);

  const std::string& text() const { return text_; }
  const std::vector<std::string>& helpers() const { return operations_.helpers(); }

 private:
  struct Array {
    std::string_view space;
    bool is_variable = false;  // a private array of one element
    bool is_texture = false;   // an image, whose offset in bytes is named with `_offset`
  };
  struct Known {
    std::string text;
    int64_t computed_at = 0;
  };

  std::string compute(const ir::Expr& e);
  std::string constant_for(const ir::Expr& e, const std::string& text);
  void remember(const ir::Expr& e, const std::string& text);
  bool is_current(const ir::Expr& e, const Known& known);
  uint64_t changing_arrays(const ir::Expr& e);
  void note_store(const std::string& array);
  std::string element(const std::string& array, const ir::Expr& index, Type type, bool for_writing);
  std::string fetch(const ir::Expr& load);

  template <typename Body>
  void scope(const std::string& opening, Body body);
  void hoist_uniform_loads(const ir::Stmt& loop);
  void print_for(const ir::Stmt& s);
  void print_store(const ir::Stmt& s);
  void print_atomic(const ir::Stmt& s);
  std::string print_message(const ir::Expr& e);

  const Dialect& dialect_;
  bool compact_;
  Operations operations_;
  std::string text_;
  size_t depth_ = 1;
  int next_number_ = 0;

  std::map<std::string, std::string> identifiers_;
  std::map<std::string, Array> arrays_;
  ir::ExprMap<int> uses_;
  ir::ExprMap<Known> known_;
  std::vector<ir::Expr> known_in_order_;

  // Arrays that the kernel stores to share the 64 bits of a mask, which errs on the safe side.
  std::map<std::string, int> bits_;
  ir::ExprMap<uint64_t> masks_;
  int64_t stored_at_[64] = {};
  int64_t clock_ = 0;
};

}  // namespace bromide::emit
