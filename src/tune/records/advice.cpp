#include "tune/records/advice.h"

#include <cmath>

#include "autoschedule/draft.h"
#include "autoschedule/structure.h"
#include "ir/digest.h"
#include "ir/visit.h"
#include "support/hash.h"
#include "support/large_stack.h"

namespace bromide::tune {
namespace {

using autoschedule::Question;

class KernelAdvice final : public autoschedule::Advisor {
 public:
  KernelAdvice(std::shared_ptr<Database> database, DeviceName device)
      : database_(std::move(database)), device_(std::move(device)) {}

  const Answer* answer(const Question& question) const override {
    if (question.scope == autoschedule::Scope::Pipeline) return nullptr;
    const Setting wanted = Setting::of(question);
    const std::lock_guard lock(mutex_);
    const auto [entry, is_new] = winners_.try_emplace(wanted.key());
    if (is_new) entry->second = database_->winner(device_, wanted);
    return entry->second ? &entry->second->setting.answer : nullptr;
  }

  bool corrects(const Question& question) const override {
    return correction(question).has_value();
  }

  double corrected(const Question& question,
                   const autoschedule::Alternative& alternative) const override {
    return correction(question)->corrected(autoschedule::Decision{question, alternative}.answer(),
                                           alternative.microseconds, alternative.measures);
  }

 private:
  const std::optional<Correction>& correction(const Question& question) const {
    const std::lock_guard lock(mutex_);
    const auto [entry, is_new] = corrections_.try_emplace(question.kind);
    if (is_new) entry->second = database_->correction(device_, question.kind);
    return entry->second;
  }

  std::shared_ptr<Database> database_;
  DeviceName device_;
  mutable std::mutex mutex_;
  mutable std::map<std::string, std::optional<Record>> winners_;
  mutable std::map<std::string, std::optional<Correction>> corrections_;
};

// The extents of the buffers, and of the loops that parameters bound.
std::vector<int64_t> sizes_of(const ir::Pipeline& pipeline, const ir::Estimates& estimates) {
  analysis::Estimator estimate(pipeline, estimates);
  std::vector<int64_t> sizes;
  const auto add_buffer = [&](const std::string& name, int64_t rank) {
    for (int d = 0; d < rank; ++d) sizes.push_back(estimate.extent(name, d));
  };
  for (const ir::Input& input : pipeline.inputs) add_buffer(input.name, std::ssize(input.dims));
  for (const ir::Output& output : pipeline.outputs)
    add_buffer(output.func, pipeline.find_func(output.func)->rank());
  ir::ExprSet seen;
  for (const ir::Func& func : pipeline.funcs) {
    for (const ir::Definition& stage : func.stages) {
      for (const ir::DomainVar& var : stage.domain.vars) {
        const auto is_parameter = [](const ir::Expr& e) { return e.op() == ir::Op::Param; };
        if (seen.insert(var.extent).second && ir::any_node(var.extent, is_parameter))
          sizes.push_back(ir::as_int(estimate(var.extent)).value_or(1));
      }
    }
  }
  for (int64_t& size : sizes) size = std::max<int64_t>(size, 0);
  return sizes;
}

}  // namespace

Setting pipeline_question(const ir::Pipeline& pipeline, const ir::Schedule& pinned,
                          const autoschedule::Options& options) {
  Setting question{std::string(kWholePipeline)};
  on_large_stack([&] {
    question.structure = hash_combine(autoschedule::structure_of(pipeline),
                                      static_cast<uint64_t>(options.precision));
    question.sizes = sizes_of(pipeline, options.estimates);
  });
  ir::Schedule written = pinned;
  std::erase_if(written, autoschedule::is_fact);
  if (!written.empty())
    question.structure = hash_combine(question.structure, hash_bytes(ir::digest(written)));
  return question;
}

Replay::Replay(const std::vector<Setting>& settings) {
  for (const Setting& setting : settings) settings_.emplace(setting.structure, setting);
}

const Answer* Replay::answer(const Question& question) const {
  const Answer* nearest = nullptr;
  double least = INFINITY;
  for (auto [at, end] = settings_.equal_range(question.structure); at != end; ++at) {
    const double distance = at->second.distance(question.sizes);
    if (at->second.decision != question.kind || distance >= least) continue;
    least = distance;
    nearest = &at->second.answer;
  }
  return nearest;
}

std::shared_ptr<const autoschedule::Advisor> advice_for(std::shared_ptr<Database> database,
                                                        DeviceName device,
                                                        const Setting& pipeline) {
  if (database == nullptr) return nullptr;
  if (device.name.empty()) device.name = database->latest_device(device.family, pipeline.structure);
  if (device.name.empty()) return nullptr;
  if (const std::optional<Record> winner = database->winner(device, pipeline))
    return std::make_shared<Replay>(winner->parts);
  return std::make_shared<KernelAdvice>(std::move(database), std::move(device));
}

}  // namespace bromide::tune
