#include "random/products.h"

#include <algorithm>

#include "schedule/product_tiles.h"
#include "support/hash.h"
#include "support/text.h"

namespace bromide::testing {
namespace {

class Generator : public RandomProduct {
 public:
  Generator(uint64_t seed, int capability, int64_t shared_bytes) : state_(seed) {
    const std::string types[] = {"f32", "f16", "f16", "f32", "bf16", "f16", "u8"};
    type_ = types[seed % std::size(types)];
    is_fixed_ = chance(50);
    is_winograd_ = seed % 3 == 1 && type_ == "f32" && chance(50);
    is_fixed_ = is_fixed_ || is_winograd_;
    seed % 3 == 1 ? convolution() : matrices();
    tiles(capability, std::max<int64_t>(shared_bytes, 32 << 10));
  }

 private:
  int between(int lowest, int highest) {
    state_ = hash_combine(state_, 1);
    return lowest + static_cast<int>((state_ >> 16) % static_cast<uint64_t>(highest - lowest + 1));
  }
  bool chance(int percent) { return between(0, 99) < percent; }
  int power(int lowest, int doublings) { return lowest << between(0, doublings); }
  int size(int highest) { return chance(40) ? 8 * between(1, highest / 8) : between(5, highest); }

  struct Dimension {
    std::string size, at;
    int extent = 1;
  };

  std::string buffer(const std::string& name, const std::vector<Dimension>& dims) {
    std::vector<int>& shape = extents.emplace_back();
    for (const Dimension& dim : dims) shape.push_back(dim.extent);
    source += concat("input ", name, ": ", type_, '[',
                     join(dims, ", ", [&](const auto& dim) { return extent_of(dim); }), "]\n");
    return concat('(', join(dims, ", ", [](const auto& dim) { return dim.at; }), ')');
  }
  std::string extent_of(const Dimension& dim) const {
    return is_fixed_ || dim.size.empty() ? concat(dim.extent) : dim.size;
  }

  void sum(const std::vector<Dimension>& result, std::string left, const std::string& right) {
    const std::string at = concat('(', join(result, ", ", [](const auto& d) { return d.at; }), ')');
    const std::string wide = type_ == "u8" ? "i32" : "f32";
    if (chance(25)) left = concat("max(", left, ", ", type_, "(1))");
    std::string value = "total" + at;
    const std::string stored = buffer("c", result);
    if (chance(50)) value = concat("max(", value, " + ", wide, "(c", stored, "), 0)");
    source +=
        concat("output out[", join(result, ", ", [&](const auto& dim) { return extent_of(dim); }),
               "]\n", "total", at, " = ", wide, '(', chance(30) ? result[0].at : "0", ")\ntotal",
               at, " += ", wide, '(', left, ") * ", wide, '(', right, ")\nout", at, " = ",
               type_ == "f16" && chance(50) ? "f16" : wide, '(', value, ")\n");
  }

  void matrices() {
    const Dimension row{"m", "j", size(100)};
    const Dimension column{"n", "i", size(100)};
    const Dimension term{"k", "r", size(chance(50) ? 300 : 40)};
    const Dimension batch{"", "p", between(1, 2)};
    const auto shuffled = [&](const Dimension& a, const Dimension& b, bool has_batch) {
      std::vector dims = chance(50) ? std::vector{a, b} : std::vector{b, a};
      if (has_batch) dims.push_back(batch);
      return dims;
    };
    const std::string left = "a" + buffer("a", shuffled(row, term, true));
    const std::string right = "b" + buffer("b", shuffled(column, term, chance(50)));
    const int skipped = chance(25) ? between(1, 4) : 0;
    source += concat("domain r(", skipped, ", ", extent_of(term), " - ", skipped, ")\n");
    sum(shuffled(column, row, true), left, right);
  }

  void convolution() {
    const int stride = is_winograd_ ? 1 : between(1, 2);
    const int dilation = is_winograd_ ? 1 : between(1, 2);
    const int height = is_winograd_ ? 3 : 2;
    const auto tap = [&](const char* var, const char* offset) {
      return concat(var, " * ", stride, " + (", offset, " - 1) * ", dilation);
    };
    const Dimension channel{"k", "r.x", chance(25) ? 3 : size(72)};
    const Dimension filter{"n", "i", size(48)};
    Dimension x{"w", tap("x", "r.y"), between(5, 12)};
    Dimension y{"h", tap("y", "r.z"), between(5, 7)};
    const bool is_planar = chance(30);
    const auto laid_out = [&](const Dimension& deep) {
      return is_planar ? std::vector{x, y, deep} : std::vector{deep, x, y};
    };
    const std::string left = "padded" + buffer("a", laid_out(channel));
    std::vector<Dimension> weights{channel, {"", "r.y", 3}, {"", "r.z", height}, filter};
    if (chance(50)) std::swap(weights.front(), weights.back());
    const std::string right = "b" + buffer("b", weights);
    source += concat("padded = ", chance(75) ? "constant_exterior(a, 0)" : "repeat_edge(a)",
                     "\ndomain r(0, ", extent_of(channel), ", 0, 3, 0, ", height, ")\n");
    x.at = "x";
    y.at = "y";
    sum(laid_out(filter), left, right);
    if (!is_winograd_) return;
    host_ = "sums";
    source += concat("total.bound(x, 0, ", x.extent, ").bound(y, 0, ", y.extent,
                     ")\nsums = total.winograd(", power(2, 1), ")\napart = sums.separate()\n",
                     "total_step1.compute_root()\ntotal_step2.compute_root()\n");
  }

  void tiles(int capability, int64_t shared_bytes) {
    const bool has_cores = capability >= 80 && type_ != "u8";
    const int cores = !has_cores || is_winograd_ || chance(type_ == "f32" ? 70 : 10) ? 0
                      : type_ == "f32" || chance(50)                                 ? 1
                                                                                     : 4;
    if (cores == 1 && type_ == "f32") precision = ir::Precision::Tf32;
    schedule::ProductTiles tiles;
    do {
      tiles = {.across = between(1, 2),
               .down = cores == 4 ? power(4, 1) : between(1, 3),
               .deep = power(1, 1),
               .stages = between(2, 4),
               .band = between(1, 3),
               .core_warps = cores};
      tiles.width = tiles.across * power(cores == 4 ? 64 : cores == 1 ? 16 : 4, cores == 0 ? 3 : 1);
      tiles.height = tiles.down * power(cores == 0 ? 4 : 16, cores == 0 ? 2 : 1);
      tiles.depth = tiles.deep * power(cores == 4 ? 64 : cores == 1 ? 16 : 4, 1);
    } while (!why_illegal(tiles).empty() || tiles.threads() > 256 ||
             (tiles.width + tiles.height + 16) * (tiles.depth + 8) * tiles.stages *
                     (cores == 4 ? 2 : 4) >
                 shared_bytes);
    source += concat(host_, ".gpu_product(", tiles.width, ", ", tiles.height, ", ", tiles.depth,
                     ").product_warps(", tiles.across, ", ", tiles.down, ", ", tiles.deep,
                     ").product_stages(", tiles.stages, ").stagger_blocks(", tiles.band, ')',
                     cores > 0 ? concat(".tensor_cores(", cores, ')') : "",
                     chance(40) ? ".transpose_operands()" : "", chance(60) ? ".bulk_copies()" : "");
  }

  uint64_t state_;
  std::string type_;
  std::string host_ = "out";
  bool is_fixed_ = false, is_winograd_ = false;
};

}  // namespace

RandomProduct random_product(uint64_t seed, int capability, int64_t shared_bytes) {
  const Generator drawn(seed, capability, shared_bytes);
  return {drawn.source, drawn.extents, drawn.precision};
}

}  // namespace bromide::testing
