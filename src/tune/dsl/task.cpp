// Tuning a pipeline that was built in C++.
#include <bromide/pipeline.h>
#include <bromide/tune.h>

#include "frontend/dsl/freeze.h"
#include "tune/session/subject.h"

namespace bromide::tune {

Task::Task(const Func& output, const std::vector<int>& sizes) : Task(Pipeline(output), sizes) {}

Task::Task(const Pipeline& pipeline, const std::vector<int>& sizes) {
  const dsl::Frozen frozen =
      dsl::freeze(*detail::Access::state(pipeline), dsl::FixedBuffers::AsInputs);
  const compile::Options options{.scheduling = frozen.scheduling,
                                 .autoscheduler = frozen.autoscheduler,
                                 .check_output_tails = false};
  subject_ = pipeline_subject(frozen.pipeline, frozen.schedule, options,
                              dsl::current_values(frozen), sizes);
}

}  // namespace bromide::tune
