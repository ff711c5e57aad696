// The autoscheduler "Root": every Func is stored whole, by plain parallel loops. It is a baseline,
// and the example of a plug-in:
//
//   c++ -shared -fPIC -Iinclude src/plugins/root.cpp -o libautoschedule_mine.so
//   bromide bench examples/harris.pipe --autoscheduler ./libautoschedule_mine.so
#include <bromide/autoscheduler.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <sstream>
#include <string>
#include <vector>

namespace {

using Names = std::vector<std::string>;

class RootScheduler {
 public:
  RootScheduler(const bromide_schedule_request& request, int64_t threads)
      : on_gpu_(std::strcmp(request.backend, "cpu") != 0),
        width_(on_gpu_ ? std::min(threads, request.max_block_threads)
                       : request.cpu_vector_bytes / 4) {
    while (std::strstr(request.pipeline, inner_.c_str()) != nullptr) inner_ += '_';
  }

  std::string schedule(const bromide_func_info& func) const {
    std::ostringstream text;
    if (func.is_output == 0) text << func.name << ".compute_root()\n";
    for (int stage = 0; stage < func.stage_count; ++stage) {
      const std::string calls = loops(func, func.pure_dims[stage]);
      if (calls.empty()) continue;
      text << func.name;
      if (stage > 0) text << ".update(" << stage - 1 << ')';
      text << calls << '\n';
    }
    return text.str();
  }

 private:
  // The first pure dimension gives the threads or lanes, and all of them the blocks or tasks.
  std::string loops(const bromide_func_info& func, uint32_t pure_dims) const {
    Names vars;
    for (int d = 0; d < func.rank; ++d) {
      if ((pure_dims >> d & 1) != 0) vars.emplace_back(func.vars[d]);
    }
    if (vars.empty()) return on_gpu_ ? ".gpu_single_thread()" : "";
    std::ostringstream calls;
    calls << ".split(" << vars[0] << ", " << vars[0] << ", " << inner_ << ", " << width_ << ')';
    calls << (on_gpu_ ? ".gpu_threads(" : ".vectorize(") << inner_ << ')';
    for (size_t i = on_gpu_ || vars.size() == 1 ? 0 : 1; i < vars.size(); ++i)
      calls << (on_gpu_ ? ".gpu_blocks(" : ".parallel(") << vars[i] << ')';
    return calls.str();
  }

  bool on_gpu_;
  int64_t width_;
  std::string inner_ = "lane";
};

}  // namespace

int bromide_autoschedule(const bromide_schedule_request* request) {
  const char* option = request->option(request, "threads");
  char* end = nullptr;
  const int64_t threads = option != nullptr ? std::strtoll(option, &end, 10) : 128;
  if (threads < 1 || (end != nullptr && *end != '\0')) {
    request->say(request, "the option 'threads' takes a positive number.");
    return 1;
  }
  const RootScheduler scheduler(*request, threads);
  for (int i = 0; i < request->func_count; ++i) {
    const bromide_func_info& func = *request->funcs[i];
    if (func.is_pinned == 0 && func.is_unbounded == 0)
      request->write(request, scheduler.schedule(func).c_str());
  }
  return 0;
}
