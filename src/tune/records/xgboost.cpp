#include "tune/records/xgboost.h"

#include <bromide/error.h>
#include <dlfcn.h>

#include <cmath>
#include <memory>

#include "support/process.h"
#include "support/text.h"
#include "tune/records/json_forms.h"
#include "tune/records/training.h"

namespace bromide::tune {
namespace {

constexpr int kRounds = 300;
constexpr const char* kParameters[][2] = {{"objective", "reg:squarederror"},
                                          {"base_score", "0"},
                                          {"tree_method", "hist"},
                                          {"max_bin", "64"},
                                          {"eta", "0.06"},
                                          {"colsample_bytree", "0.2"},
                                          {"min_child_weight", "5"},
                                          {"nthread", "1"},
                                          {"verbosity", "0"}};

// The part of XGBoost's C interface that has been the same since version 1.0.
struct Library {
  Library() {
    const std::string named = environment("BROMIDE_XGBOOST");
    void* handle = nullptr;
    for (const char* name : {"libxgboost.so.0", "libxgboost.so"}) {
      if (handle == nullptr) handle = ::dlopen(named.empty() ? name : named.c_str(), RTLD_NOW);
    }
    const auto find = [&]<typename Function>(Function& function, const char* name) {
      function = handle != nullptr ? reinterpret_cast<Function>(::dlsym(handle, name)) : nullptr;
      if (function != nullptr) return;
      problem =
          "training needs XGBoost. Install it (libxgboost0 on Debian), or name its libxgboost.so "
          "in "
          "BROMIDE_XGBOOST.";
    };
    find(last_error, "XGBGetLastError");
    find(make_matrix, "XGDMatrixCreateFromMat");
    find(free_matrix, "XGDMatrixFree");
    find(make_booster, "XGBoosterCreate");
    find(set_parameter, "XGBoosterSetParam");
    find(predict, "XGBoosterPredict");
    find(add_tree, "XGBoosterBoostOneIter");
    find(dump, "XGBoosterDumpModelEx");
    find(free_booster, "XGBoosterFree");
  }

  void check(int status) const {
    if (status != 0) throw Error(concat("XGBoost failed: ", last_error()));
  }

  std::string problem;
  const char* (*last_error)();
  int (*make_matrix)(const float*, uint64_t, uint64_t, float, void**);
  int (*free_matrix)(void*);
  int (*make_booster)(void* const*, uint64_t, void**);
  int (*set_parameter)(void*, const char*, const char*);
  int (*predict)(void*, void*, int, unsigned, int, uint64_t*, const float**);
  int (*add_tree)(void*, void*, float*, float*, uint64_t);
  int (*dump)(void*, const char*, int, const char*, uint64_t*, const char***);
  int (*free_booster)(void*);
};

const Library& library() {
  static const Library loaded;
  return loaded;
}

}  // namespace

const std::string& why_no_xgboost() { return library().problem; }

std::vector<Correction::Tree> boost_trees(
    const std::vector<float>& rows, const std::vector<float>& weights, int depth,
    FunctionRef<std::vector<float>(const float* outputs)> errors_of) {
  const Library& xgb = library();
  if (!xgb.problem.empty()) throw Error(xgb.problem);
  using Owner = std::unique_ptr<void, int (*)(void*)>;
  void* matrix = nullptr;
  xgb.check(
      xgb.make_matrix(rows.data(), weights.size(), rows.size() / weights.size(), NAN, &matrix));
  const Owner matrix_owner(matrix, xgb.free_matrix);
  void* booster = nullptr;
  xgb.check(xgb.make_booster(&matrix, 1, &booster));
  const Owner booster_owner(booster, xgb.free_booster);
  for (const auto& [name, value] : kParameters) xgb.check(xgb.set_parameter(booster, name, value));
  xgb.check(xgb.set_parameter(booster, "max_depth", std::to_string(depth).c_str()));
  uint64_t count = 0;
  std::vector<float> curvatures = weights;
  for (int round = 0; round < kRounds; ++round) {
    const float* outputs = nullptr;
    xgb.check(xgb.predict(booster, matrix, 1, 0, 1, &count, &outputs));
    std::vector<float> slopes = errors_of(outputs);
    for (size_t i = 0; i < slopes.size(); ++i) slopes[i] *= weights[i];
    xgb.check(xgb.add_tree(booster, matrix, slopes.data(), curvatures.data(), slopes.size()));
  }

  const char** dumps = nullptr;
  xgb.check(xgb.dump(booster, "", 0, "json", &count, &dumps));
  std::vector<Correction::Tree> trees;
  for (uint64_t i = 0; i < count; ++i) trees.push_back(tree_from_dump(dumps[i]));
  return trees;
}

}  // namespace bromide::tune
