#include "random/expressions.h"
#include "random/generators.h"
#include "support/text.h"

namespace bromide::testing {
namespace {

class PipelineWriter {
 public:
  explicit PipelineWriter(uint64_t seed)
      : dice_(seed, 1), exact_(is_exact(seed)), write_(dice_, exact_) {}

  std::string run() {
    for (int i = 0, count = dice_.pick({1, 1, 2, 3}); i < count; ++i) add_input(i);
    add_scalars();
    for (int i = 0, count = dice_.pick({0, 1, 1, 2, 2, 3, 4, 6}); i < count; ++i) {
      write_.callees.push_back(add_func(concat('f', i), false));
    }
    for (int i = 0, count = dice_.pick({1, 1, 1, 2}); i < count; ++i)
      add_func(concat("out", i), true);
    return declarations_ + definitions_;
  }

 private:
  void add_input(int number) {
    const std::string name = concat("in", number);
    const int rank = number == 0 ? dice_.pick({2, 2, 3}) : dice_.between(1, 3);
    const Type type = write_.any_type();
    const std::vector<std::string> sizes = {"w", "h", "3"};
    std::vector<std::string> dims(rank, "?");
    if (number == 0) dims.assign(sizes.begin(), sizes.begin() + rank);
    declarations_ += concat("input ", name, ": ", type, '[', join(dims, ", "), "]\n");
    if (number > 0 && dice_.chance(60)) return write_.callees.push_back({name, rank, {type}});
    const std::string_view kind =
        dice_.pick({"repeat_edge", "repeat_edge", "repeat_edge", "repeat_image", "mirror_image",
                    "mirror_interior", "constant_exterior"});
    definitions_ +=
        concat("edge", number, " = ", kind, '(', name, kind[0] == 'c' ? ", 1)\n" : ")\n");
    write_.callees.push_back({concat("edge", number), rank, {type}});
  }

  void add_scalars() {
    declarations_ += "param k: i32 = 3\n";
    if (dice_.chance(50))
      declarations_ += dice_.pick({"estimate w = 1536, h = 2560\n", "estimate w = 64, h = 48\n"});
    write_.scalars = {{"k", Int(32)}, {"w", Int(32)}};
    if (dice_.chance(50)) {
      write_.scalars.emplace_back("p", write_.any_type());
      declarations_ += concat("param p: ", write_.scalars.back().second, '\n');
    }
    if (dice_.chance(15)) {
      declarations_ += "const taps: i16[5] = {1, -4, 6, 4, 300}\n";
      definitions_ += "table = repeat_edge(taps)\n";
      write_.callees.insert(write_.callees.begin(), {"table", 1, {Int(16)}});
    } else if (dice_.chance(10)) {
      definitions_ += "curve(x) = i16(x * x * x / 7 - x % 3 * x / 5)\ntable(x) = curve(x % 16)\n";
      write_.callees.insert(write_.callees.begin(), {"table", 1, {Int(16)}});
    }
  }

  Callee add_func(const std::string& name, bool is_output) {
    const std::vector<std::string> all_vars = {"x", "y", "c"};
    const int rank = dice_.pick({1, 2, 2, 2, 2, 3, 3});
    write_.vars.assign(all_vars.begin(), all_vars.begin() + (dice_.chance(3) ? 0 : rank));
    write_.domain_vars.clear();
    func_ = {name, static_cast<int>(write_.vars.size()), {write_.any_type()}};
    shape_.clear();
    const int kind = func_.types[0].is_bool() ? 0 : dice_.between(0, 16);
    if (kind == 7 || kind == 8) {
      add_inline_reduction();
    } else if (kind == 9 || kind == 10) {
      add_reduction();
    } else if (kind == 11 && func_.rank > 0) {
      func_.rank > 1 && !is_output && dice_.chance(30) ? add_rows() : add_scan();
    } else if (kind == 12 && func_.rank > 0) {
      add_histogram();
    } else if (kind == 13) {
      add_tuple();
    } else if (kind == 15 && func_.rank > 1) {
      add_stencil();
    } else if (kind == 16 && func_.rank > 1) {
      add_interpolation();
    } else {
      add_pure();
      if (kind == 14) add_plain_update(is_output);
    }
    if (is_output) {
      if (shape_.empty() && func_.rank > 0 && dice_.chance(40)) shape_ = {"w", "h", "3"};
      if (!shape_.empty()) shape_.resize(func_.rank);
      declarations_ +=
          concat("output ", name, shape_.empty() ? "" : concat('[', join(shape_, ", "), ']'), '\n');
    }
    return func_;
  }

  std::string at(const std::vector<std::string>& place) const {
    return concat(func_.name, '(', join(place, ", "), ')');
  }
  std::string self() const { return at(write_.vars); }
  Type type() const { return func_.types[0]; }
  void define(const std::string& left, std::string_view op, const std::string& right) {
    definitions_ += concat(left, ' ', op, ' ', right, '\n');
  }

  // Something of the latest Func, so that few go unused.
  std::string linked_value(int depth) {
    const std::string link = write_.call(write_.callees.back(), type());
    const std::string rest = write_.value(type(), depth);
    if (type().is_bool()) return concat('(', link, " != ", rest, ')');
    return concat('(', link, type().is_float() ? " + " : " ^ ", rest, ')');
  }

  std::string small_term() {
    const std::string value = linked_value(1);
    return type().is_int() && type().bits() >= 32 ? concat(type(), "(i16(", value, "))") : value;
  }

  // Returns a term that mentions every variable of the domain.
  std::string add_domain(int rank, bool whole_image, bool may_skip = true) {
    const std::string name = concat('r', domains_++);
    std::vector<std::string> bounds;
    write_.domain_vars.clear();
    for (int d = 0; d < rank; ++d) {
      write_.domain_vars.push_back(concat(name, '.', "xy"[d]));
      bounds.emplace_back(whole_image ? (d == 0 ? "0, w" : "0, h")
                                      : dice_.pick({"0, 3", "-1, 3", "-2, 5", "0, 2", "1, 4",
                                                    "0, k", "-1, k + 1", "0, 8"}));
    }
    std::string where;
    if (may_skip && dice_.chance(25)) {
      const std::string steps = join(write_.domain_vars, " + ");
      where = dice_.chance(30)
                  ? concat(write_.bin(4), " != 1")
                  : concat('(', steps, ')', dice_.pick({" % 2 == 0", " < 3", " != k"}));
      where.insert(0, " where ");
    }
    definitions_ += concat("domain ", name, '(', join(bounds, ", "), ')', where, '\n');
    return concat(type(), "((", join(write_.domain_vars, " + "), ") % 2)");
  }

  void add_pure() { define(self(), "=", linked_value(dice_.between(1, 3))); }

  // Defines a Func for this one to read at several points.
  void add_source() { define(source_at("x", "y"), "=", small_term()); }

  std::string source_at(const std::string& x, const std::string& y) const {
    return concat(func_.name, "_source(", x, ", ", y, func_.rank > 2 ? ", c)" : ")");
  }

  void add_stencil() {
    add_source();
    if (dice_.chance(50)) return add_window();
    const int across[] = {1, dice_.between(1, 4), 1}, down[] = {1, 2, dice_.between(1, 3)};
    std::vector<std::string> terms;
    for (int i = 0; i < 9; ++i) {
      terms.push_back(concat(across[i % 3] * down[i / 3], " * ",
                             source_at(concat("x - ", i % 3), concat("y + ", i / 3))));
    }
    define(self(), "=", concat('(', join(terms, " + "), ") / 32"));
  }

  void add_window() {
    const std::string r = concat('r', domains_++);
    const auto side = [&] { return dice_.pick({"-2, 5", "-3, 7", "0, 6", "-1, k + 2"}); };
    definitions_ += concat("domain ", r, '(', side(), ", ", side(), ")\n");
    const std::string tap = source_at(concat("x + ", r, ".x"),
                                      concat(dice_.pick({"y + ", "y - ", "2 * y + "}), r, ".y"));
    define(self(), "=",
           dice_.chance(30) ? concat("maximum(", tap, ')')
                            : concat("sum(", tap, " * ", type(), '(', r, ".y + 4)) / 100"));
  }

  void add_interpolation() {
    func_.types = {Float(32)};
    add_source();
    const auto row = [&](const char* y) {
      return concat("lerp(", source_at("x / 2", y), ", ", source_at("x / 2 + 1", y),
                    ", f32(x % 2) / 2)");
    };
    define(self(), "=", concat("lerp(", row("y / 4"), ", ", row("y / 4 + 1"), ", f32(y % 4) / 4)"));
  }

  void add_tuple() {
    const std::string first = linked_value(2);
    func_.types.push_back(dice_.chance(50) ? type() : write_.any_type());
    define(self(), "=", concat('{', first, ", ", write_.value(func_.types[1], 2), '}'));
    if (func_.types[1] != type() || dice_.chance(30)) return;
    const std::string step = add_domain(1, false);
    const std::string candidate = concat("max(", small_term(), ", ", step, ')');
    define(self(), "=", concat("{min(", self(), "[1], ", candidate, "), ", self(), "[0]}"));
  }

  void add_inline_reduction() {
    const bool whole_image = func_.rank <= 1 && dice_.chance(50);
    const std::string step = add_domain(dice_.between(1, 2), whole_image);
    const std::string operand = concat(small_term(), " + ", step);
    if (dice_.chance(20) && (exact_ || !type().is_float())) {
      func_.types.insert(func_.types.begin(), write_.domain_vars.size(), Int(32));
      return define(self(), "=", concat(dice_.pick({"argmin(", "argmax("}), operand, ')'));
    }
    // Smooth floats must stay finite, which the maximum over an empty domain is not.
    const char* kind = !exact_ && type().is_float() ? "sum("
                       : type().is_uint() && dice_.chance(15)
                           ? "product("
                           : dice_.pick({"sum(", "sum(", "maximum(", "minimum("});
    define(self(), "=", concat(kind, operand, ')'));
  }

  void add_reduction() {
    define(self(), "=", write_.term(type(), 1));
    for (int updates = dice_.pick({1, 1, 2}); updates > 0; --updates) {
      const bool whole_image = func_.rank <= 1 && dice_.chance(50);
      const std::string step = add_domain(dice_.between(1, 2), whole_image);
      const std::string term = concat(small_term(), " + ", step);
      switch (dice_.between(0, 4)) {
        case 0: define(self(), "=", concat("max(", self(), ", ", term, ')')); break;
        case 1: define(self(), "=", concat(self(), " / 2 + ", term)); break;
        default: define(self(), dice_.chance(80) ? "+=" : "-=", term);
      }
    }
  }

  void add_scan() {
    define(self(), "=", small_term());
    shape_ = {"w", "h", "3"};
    const int axis = dice_.between(0, std::min(func_.rank - 1, 1));
    const std::string name = concat('r', domains_++), size = shape_[axis];
    definitions_ += concat("domain ", name, "(1, ", size, " - 1)\n");
    const bool backwards = dice_.chance(30);
    std::vector<std::string> here = write_.vars, before = write_.vars;
    here[axis] = backwards ? concat(size, " - 1 - ", name) : name;
    before[axis] = backwards ? concat(size, " - ", name) : concat(name, " - 1");
    define(at(here), "=", concat(at(before), dice_.pick({" + ", " / 2 + "}), at(here)));
  }

  // A dynamic program. Some read their own row, whose points must then take turns.
  void add_rows() {
    define(self(), "=", small_term());
    const std::string r = concat('r', domains_++);
    definitions_ += concat("domain ", r, "(0, w, 1, h - 1)\n");
    const auto near = [&](const char* across, const char* down) {
      std::vector<std::string> place = write_.vars;
      place[0] = concat(r, ".x", across);
      place[1] = concat(r, ".y", down);
      return at(place);
    };
    define(near("", ""), "=",
           concat(near("", ""), " / 2 + max(", near(" + 1", " - 1"), ", ",
                  near(" - 1", dice_.chance(80) ? " - 1" : ""), ") / 2"));
  }

  void add_histogram() {
    define(self(), "=", concat(type(), "(0)"));
    const int bins = dice_.pick({2, 7, 16, 256});
    shape_ = {concat(bins), "h", "3"};
    std::vector<std::string> place = write_.vars;
    write_.vars.erase(write_.vars.begin());
    const std::string step = add_domain(func_.rank == 1 ? 2 : 1, true);
    place[0] = write_.bin(bins);
    const std::string weight = dice_.chance(50) ? concat(type(), "(1)") : small_term();
    define(at(place), "+=", concat(weight, " + ", step));
  }

  void add_plain_update(bool is_output) {
    std::vector<std::string> place = write_.vars;
    if (!is_output && func_.rank > 0 && dice_.chance(50)) {
      const size_t axis = dice_.index(place.size());
      place[axis] = concat(dice_.between(0, 3));
      write_.vars.erase(write_.vars.begin() + static_cast<ptrdiff_t>(axis));
    }
    define(at(place), "=", concat("max(", at(place), ", ", write_.value(type(), 2), ')'));
  }

  Dice dice_;
  bool exact_;
  ExpressionWriter write_;
  std::string declarations_, definitions_;
  int domains_ = 0;
  Callee func_;
  std::vector<std::string> shape_;  // that `func_` needs, should it be an output
};

}  // namespace

std::string random_pipeline(uint64_t seed) { return PipelineWriter(seed).run(); }

void give_large_estimates(ir::Pipeline& pipeline, uint64_t seed) {
  Dice dice(seed, 5);
  const int extents[] = {dice.pick({200, 1536, 4033}), dice.pick({96, 1080, 2560}), 3};
  const auto estimate = [&](std::vector<ir::BufferDim>& dims) {
    for (size_t d = 0; d < std::min<size_t>(dims.size(), 3); ++d) {
      if (!dims[d].extent) dims[d].estimated_extent = ir::make_i32(extents[d]);
    }
  };
  for (ir::Input& input : pipeline.inputs) estimate(input.dims);
  for (ir::Output& output : pipeline.outputs) estimate(output.dims);
  pipeline.size_estimates = {{"w", extents[0]}, {"h", extents[1]}};
}

}  // namespace bromide::testing
