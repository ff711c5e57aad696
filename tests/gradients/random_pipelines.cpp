#include "gradients/checks.h"
#include "random/dice.h"
#include "support/text.h"

namespace bromide::testing {
namespace {

// Every Func has two dimensions and can be read anywhere.
class Writer {
 public:
  explicit Writer(uint64_t seed) : dice_(seed, 7) {}

  std::string run() {
    line("input a: f32[w, h]; input b: f32[w, h]; param p: f32 = 0.7; param k: i32 = 3");
    line("output out", dice_.pick({"[w, h]", "[w + 3, h - 1]", "[4, 2]"}));
    line("estimate w = 640, h = 480");
    for (const char* input : {"a", "b"}) {
      const std::string_view kind =
          dice_.pick({"repeat_edge", "repeat_edge", "repeat_image", "mirror_image",
                      "mirror_interior", "constant_exterior"});
      line("edge_", input, " = ", kind, '(', input, kind[0] == 'c' ? ", 0.5)" : ")");
      funcs_.push_back(concat("edge_", input));
    }
    for (int i = 0, count = dice_.between(1, 3); i < count; ++i) add_func(concat('f', i));
    line("out(x, y) = ", value({"x", "y"}, 1));
    return text_;
  }

 private:
  using Vars = std::vector<std::string>;

  template <typename... Pieces>
  void line(const Pieces&... pieces) {
    text_ += concat(pieces..., '\n');
  }

  std::string coordinate(const Vars& vars, size_t axis) {
    const std::string v = dice_.chance(85) ? vars[axis % vars.size()] : dice_.pick(vars);
    const std::string other = vars.size() > 2 ? vars[2 + dice_.index(vars.size() - 2)] : "1";
    const int n = dice_.between(2, 3), offset = dice_.between(-2, 2);
    switch (dice_.between(0, 21)) {
      case 0: return concat(n, " * ", v, " + ", offset);
      case 1: return concat(n, " * ", v, dice_.pick({" + ", " - "}), other);
      case 2: return concat('(', v, " + ", offset, ") / ", n);
      case 3: return concat('(', v, " + ", other, ") % ", dice_.pick({"3", "k", "w"}));
      case 4: return concat(v, " / ", dice_.pick({"k", "(k - 3)", "(1 - k)"}), " + ", other);
      case 5: return concat("4 - ", n - 1, " * ", v, " + ", other);
      case 6: return concat("clamp(", v, " + ", other, ", ", offset, ", w - 3)");
      case 7:
        return concat("i32(floor(", v, " * ", dice_.pick({"0.4", "1.7", "-0.5"}), ")) + ", other);
      case 8: return concat(v, " + i32(clamp(edge_b(", v, ", 1), 0, 1) * 3)");
      case 9: return concat("select(", v, " < 2, ", v, " + 3, ", other, ')');
      case 10: return concat(offset);
      case 11: return concat("k * ", v, " + ", other);
      case 12: return concat(v, " / 2 + 2 * (", v, " % 2)");
      case 13: return concat(v, " * ", v, " % 5");
      case 14:
      case 15:
      case 16: return concat(v, " + ", other, " + ", offset);
      default: return v;
    }
  }

  std::string read(const Vars& vars, const std::string& func) {
    const std::string x = coordinate(vars, 0);
    return concat(func, '(', x, ", ", coordinate(vars, 1), ')');
  }

  std::string value(const Vars& vars, int depth) {
    if (depth == 0) return read(vars, dice_.chance(70) ? funcs_.back() : dice_.pick(funcs_));
    const std::string a = value(vars, depth - 1), b = value(vars, dice_.between(0, depth - 1));
    const std::string v = dice_.pick(vars);
    switch (dice_.between(0, 7)) {
      case 0: return concat("sin(", a, " * p - ", b, ')');
      case 1: return concat("tanh(", a, ") * cos(", b, ')');
      case 2: return concat("lerp(", a, ", ", b, ", f32(", v, " % 4) / 4)");
      case 3:
        return concat("select(", v, dice_.pick({" < 3", " == 1", " % 2 == 0", " > w"}), ", ", a,
                      ", ", b, ')');
      case 4: return concat("max(", a, ", 1.1 * ", b, " - 0.037)");
      case 5: return concat('(', a, " / (2 + sin(", b, ")))");
      default: return concat("(0.6 * ", a, " - 0.3 * ", b, ')');
    }
  }

  Vars add_domain(int rank) {
    const std::string name = concat('r', domains_++);
    Vars vars, bounds;
    for (int d = 0; d < rank; ++d) {
      vars.push_back(concat(name, '.', "xy"[d]));
      bounds.emplace_back(dice_.pick({"0, 3", "-1, 4", "0, k", "1, 2", "0, h"}));
    }
    const std::string sum = join(vars, " + ");
    const std::string where = dice_.pick<std::string>(
        {"", "", "", concat(" where ", sum, " < 2"), concat(" where (", sum, ") % 2 == 0"),
         concat(" where edge_b(", sum, ", 0) < 0.7")});
    line("domain ", name, '(', join(bounds, ", "), ')', where);
    return vars;
  }

  void add_update(const std::string& f) {
    const Vars r = add_domain(dice_.between(1, 2));
    const std::string here = f + "(x, y)", over = concat(" over ", r[0].substr(0, r[0].size() - 2));
    Vars all{"x", "y"}, row{r[0], "y"};
    all.insert(all.end(), r.begin(), r.end());
    row.insert(row.end(), r.begin(), r.end());
    const auto at = [&](const std::string& x) { return concat(f, '(', x, ", y)"); };
    const auto combine = [&](const std::string& self, const std::string& term) {
      switch (dice_.between(0, 4)) {
        case 0: return line(self, " *= sin(", term, ')', over);
        case 1:
          return line(self, " = ", dice_.pick({"min(", "max("}), self, ", 1.01 * ", term, ')',
                      over);
        default: return line(self, dice_.pick({" += ", " -= "}), term, over);
      }
    };
    switch (dice_.between(0, 6)) {
      case 0:
      case 1: return combine(here, value(all, 1));
      case 2: {
        const std::string self = at(coordinate({r[0], r.back()}, 0));
        return combine(self, value(row, 1));
      }
      case 3: {
        const std::string self = at(coordinate({r[0], r.back()}, 0));
        return line(self, " = ", value(row, 1), over);
      }
      case 4: return line(here, " = sin(", here, " * p + ", value(all, 0), ')', over);
      default: {
        const std::string own = concat(dice_.pick({"", "", "3 - ", "2 * "}), r[0]);
        const std::string near = at(concat(own, dice_.pick({" - 1", " + 1", " - 2"})));
        const std::string far =
            at(dice_.pick<std::string>({own, own + " - 2", own + " + 1", "1", "3 - " + r.back()}));
        return line(at(own), " = sin(", near, " * ", value(row, 0), ") + p * ", far, over);
      }
    }
  }

  void add_func(const std::string& name) {
    line(name, "(x, y) = ", value({"x", "y"}, dice_.between(1, 2)));
    for (int updates = dice_.pick({0, 1, 1, 2}); updates > 0; --updates) add_update(name);
    funcs_.push_back(name);
  }

  Dice dice_;
  std::string text_;
  Vars funcs_;
  int domains_ = 0;
};

}  // namespace

std::string random_differentiable_pipeline(uint64_t seed) { return Writer(seed).run(); }

}  // namespace bromide::testing
