#include "reference/evaluate.h"

#include <bromide/error.h>

#include "reference/machine.h"
#include "support/text.h"

namespace bromide::reference {
namespace {

class Evaluation {
 public:
  Evaluation(const ir::Pipeline& pipeline, const Arguments& arguments, const Options& options)
      : env_(pipeline, arguments, options.widen_floats), options_(options) {
    env_.bind_outputs(arguments.outputs);
    auto buffer = arguments.outputs.begin();
    for (const ir::Output& output : pipeline.outputs) {
      for (int i = 0; i < env_.funcs.at(output.func)->tuple_size(); ++i) {
        outputs_[output.func].push_back(Array::writing(output.func, *buffer++));
      }
    }
    demands_ = find_demands(env_);
    for (const auto& [name, demand] : demands_) {
      if (!demand.stored) continue;
      for (const StageLoops& loops : demand.stages) all_points_ += loops.points();
    }
  }

  void run() {
    const std::vector<ir::Func>& funcs = env_.pipeline.funcs;
    std::vector<std::vector<std::string>> unused_after(funcs.size());
    for (int position = 0; position < static_cast<int>(funcs.size()); ++position) {
      const ir::Func& func = funcs[position];
      const auto demand = demands_.find(func.name);
      if (demand == demands_.end() || !demand->second.stored) continue;
      compute(func, demand->second);
      unused_after[std::max(position, demand->second.last_reader)].push_back(func.name);
      for (const std::string& name : unused_after[position]) env_.arrays.erase(name);
    }
  }

 private:
  // An output is computed in the caller's buffer unless more of it is needed than that holds.
  void compute(const ir::Func& func, const Demand& demand) {
    const std::vector<Dimension> region = region_of(demand.box);
    const std::vector<Array>& outputs = outputs_[func.name];
    const bool in_place =
        !outputs.empty() && !env_.widen_floats && same_region(outputs[0].shape, region);
    std::vector<Array>& arrays = env_.arrays[func.name];
    for (int i = 0; i < func.tuple_size(); ++i) {
      arrays.push_back(in_place
                           ? outputs[i]
                           : Array::allocate(func.name, env_.working_type(func.type(i)), region));
      if (!in_place && !outputs.empty()) copy_region(outputs[i], arrays[i], outputs[i].shape);
    }
    for (int stage = 0; stage < static_cast<int>(func.stages.size()); ++stage) {
      const StageLoops& loops = demand.stages[stage];
      if (loops.points() == 0) continue;
      if (options_.progress) options_.progress(func.name, points_done_ / all_points_);
      if (const auto fault = run_program(build_program(env_, func, stage, loops))) refuse(*fault);
      points_done_ += loops.points();
    }
    if (in_place) return;
    for (size_t i = 0; i < outputs.size(); ++i)
      copy_region(arrays[i], outputs[i], outputs[i].shape);
  }

  [[noreturn]] void refuse(const ReadOutside& fault) {
    const std::string& name = fault.array->name;
    const std::string place = concat('(', join(fault.coordinates, ", "), ')');
    const std::string given = region_text(fault.array->shape);
    if (env_.funcs.contains(name)) {
      throw RuntimeError(concat("'", name, "' is read at ", place, ", outside the region ", given,
                                " that a bound or a promise allows."));
    }
    const Box& needed = demands_[name].box;
    const bool knows_region = !needed.empty() && is_bounded(needed);
    throw RuntimeError(
        concat(env_.pipeline.find_input(name) != nullptr ? "input '" : "constant '", name,
               "' is too small: ", knows_region ? region_text(region_of(needed)) : place,
               " is needed, but it covers ", given,
               ". Give a larger buffer, or add a boundary condition."));
  }

  Environment env_;
  const Options& options_;
  std::unordered_map<std::string, std::vector<Array>> outputs_;
  Demands demands_;
  double all_points_ = 0, points_done_ = 0;
};

}  // namespace

void evaluate(const ir::Pipeline& pipeline, const Arguments& arguments, const Options& options) {
  Evaluation(pipeline, arguments, options).run();
}

}  // namespace bromide::reference
