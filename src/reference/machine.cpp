#include "reference/machine.h"

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <deque>
#include <system_error>
#include <thread>

namespace bromide::reference {
namespace {

using ir::Op;

constexpr double kWorkForAThread = 1e6;

bool holds(const Dimension& dim, int64_t coordinate) {
  return static_cast<uint64_t>(coordinate - dim.min) < static_cast<uint64_t>(dim.extent);
}

// One thread's state. A task is a batch of pure points, or one, taken through the whole domain.
class Machine {
 public:
  explicit Machine(const Program& program)
      : program_(program),
        lanes_(static_cast<size_t>(program.slots) * kBatch),
        position_(program.loops.size()) {
    for (const Step& step : program.steps) {
      if (step.rate == Rate::Never) {
        run_once(step, kBatch);
      } else {
        by_rate_[static_cast<int>(step.rate)].push_back(&step);
      }
    }
  }

  static int64_t iterations(const Program& program, int loop) {
    const int64_t extent = program.loops[loop].extent;
    return loop == program.batch_loop ? (extent + kBatch - 1) / kBatch : extent;
  }

  void run_task(int64_t task) {
    const int loops = static_cast<int>(program_.loops.size());
    for (int i = 0; i < loops; ++i) {
      position_[i] = i < program_.pure_loops ? task % iterations(program_, i) : 0;
      task /= iterations(program_, i);
    }
    for (int i = 0; i < loops && !fault;) {
      run_batch();
      for (i = program_.pure_loops; i < loops && ++position_[i] == iterations(program_, i); ++i) {
        position_[i] = 0;
      }
    }
  }

  std::optional<ReadOutside> fault;

 private:
  Lane* lanes_of(const Step& step) { return &lanes_[static_cast<size_t>(step.slot) * kBatch]; }
  Lane* lanes_of(int step) { return lanes_of(program_.steps[step]); }
  Lane lane_of(int step, int lane) {
    return lanes_of(step)[program_.steps[step].rate >= Rate::PerLane ? lane : 0];
  }
  bool is_active(int mask, int lane) { return mask < 0 || lane_of(mask, lane).u != 0; }
  const std::vector<const Step*>& steps_at(Rate rate) { return by_rate_[static_cast<int>(rate)]; }

  void run_batch() {
    const int64_t done = position_[program_.batch_loop] * kBatch;
    const int count = static_cast<int>(
        std::min<int64_t>(program_.loops[program_.batch_loop].extent - done, kBatch));
    for (const Step* step : steps_at(Rate::PerBatch)) run_once(*step, count);
    for (const Step* step : steps_at(Rate::PerLane)) run(*step, 0, count);
    if (steps_at(Rate::InOrder).empty()) return store(0, count);
    for (int lane = 0; lane < count; ++lane) {
      for (const Step* step : steps_at(Rate::InOrder)) run(*step, lane, 1);
      store(lane, 1);
    }
  }

  void run_once(const Step& step, int count) {
    run(step, 0, 1);
    Lane* lanes = lanes_of(step);
    if (step.is_spread) std::fill(lanes + 1, lanes + count, Lane{lanes[0].i});
  }

  void run(const Step& step, int first, int count) {
    Lane* out = lanes_of(step) + first;
    const int64_t index = step.operation.index;
    switch (step.operation.op) {
      case Op::Const: out->i = index; return;
      case Op::Var: {
        const int64_t start =
            program_.loops[index].min + position_[index] * (step.counts_up ? kBatch : 1);
        for (int i = 0; i < count; ++i) out[i].i = start + i;
        return;
      }
      case Op::Call: return load(step, first, count);
      case Op::Print: print(step, first, count); break;
      default: break;
    }
    operands_.clear();
    for (const int arg : step.args) operands_.push_back(lanes_of(arg) + first);
    apply(step.operation, operands_.data(), out, count);
  }

  // Empty if some lane is outside the array.
  std::optional<Positions> locate(const Array& array, const std::vector<int>& place, int first,
                                  int count) {
    Positions positions;
    for (size_t d = 0; d < place.size(); ++d) {
      const Dimension dim = array.shape[d];
      const Step& index = program_.steps[place[d]];
      if (index.rate < Rate::PerLane || index.counts_up || count == 1) {
        const int64_t start = lane_of(place[d], first).i;
        if (!holds(dim, start) || (index.counts_up && !holds(dim, start + count - 1))) return {};
        positions.first += (start - dim.min) * dim.stride;
        if (index.counts_up) positions.step += dim.stride;
        continue;
      }
      if (positions.offsets == nullptr) std::fill_n(offsets_, count, 0);
      positions.offsets = offsets_;
      const Lane* coordinates = lanes_of(index) + first;
      for (int i = 0; i < count; ++i) {
        if (!holds(dim, coordinates[i].i)) return {};
        offsets_[i] += (coordinates[i].i - dim.min) * dim.stride;
      }
    }
    if (positions.offsets != nullptr && positions.step != 0) {
      for (int i = 0; i < count; ++i) offsets_[i] += i * positions.step;
    }
    return positions;
  }

  void load(const Step& step, int first, int count) {
    Lane* out = lanes_of(step) + first;
    if (const auto positions = locate(*step.array, step.args, first, count)) {
      return step.array->load(*positions, out, count);
    }
    if (count > 1) {
      for (int i = 0; i < count; ++i) load(step, first + i, 1);
      return;
    }
    out->u = 0;
    if (fault || !is_active(step.mask, first)) return;
    fault = {step.array};
    for (const int arg : step.args) fault->coordinates.push_back(lane_of(arg, first).i);
  }

  void store(int first, int count) {
    if (count == 1 && !is_active(program_.mask, first)) return;
    for (size_t element = 0; element < program_.values.size(); ++element) {
      if (program_.values[element] < 0) continue;
      const Array& array = (*program_.target)[element];
      const auto positions = locate(array, program_.place, first, count);
      if (count > 1 && (!positions || program_.mask >= 0)) {
        for (int i = 0; i < count; ++i) store(first + i, 1);
        return;
      }
      if (positions) array.store(*positions, lanes_of(program_.values[element]) + first, count);
    }
  }

  void print(const Step& step, int first, int count) {
    for (int lane = first; lane < first + count; ++lane) {
      if (!is_active(step.mask, lane) || !is_active(step.args[1], lane)) continue;
      std::string line;
      for (size_t i = 2; i < step.args.size(); ++i) {
        const ir::Expr& item = step.source->args[i];
        if (i > 2) line += ' ';
        line +=
            item.op() == Op::Text ? item->name : to_text(item.type(), lane_of(step.args[i], lane));
      }
      std::printf("%s\n", line.c_str());
    }
  }

  const Program& program_;
  std::vector<Lane> lanes_;
  std::vector<int64_t> position_;  // how many iterations each loop has done
  std::vector<const Step*> by_rate_[4];
  std::vector<const Lane*> operands_;
  int64_t offsets_[kBatch] = {};
};

int useful_threads(const Program& program, int64_t tasks) {
  auto work = static_cast<double>(program.steps.size());
  for (const Loop& loop : program.loops) work *= static_cast<double>(loop.extent);
  const double most = std::min({work / kWorkForAThread, static_cast<double>(tasks),
                                static_cast<double>(std::thread::hardware_concurrency())});
  return program.prints ? 1 : std::max(1, static_cast<int>(most));
}

}  // namespace

std::optional<ReadOutside> run_program(const Program& program) {
  int64_t tasks = 1;
  for (int i = 0; i < program.pure_loops; ++i) tasks *= Machine::iterations(program, i);
  const int thread_count = useful_threads(program, tasks);
  const int64_t share = std::max<int64_t>(1, tasks / (int64_t{64} * thread_count));

  std::atomic<int64_t> next = 0;
  const auto work = [&](Machine& machine) {
    for (int64_t task = 0; !machine.fault && (task = next.fetch_add(share)) < tasks;) {
      for (const int64_t end = std::min(task + share, tasks); task < end; ++task) {
        machine.run_task(task);
      }
    }
    if (machine.fault) next = tasks;
  };
  std::deque<Machine> machines;
  for (int i = 0; i < thread_count; ++i) machines.emplace_back(program);
  std::vector<std::thread> threads;
  try {
    for (int i = 1; i < thread_count; ++i) threads.emplace_back(work, std::ref(machines[i]));
  } catch (const std::system_error&) {
    // The threads that did start share the work.
  }
  work(machines[0]);
  for (std::thread& thread : threads) thread.join();
  for (const Machine& machine : machines) {
    if (machine.fault) return machine.fault;
  }
  return std::nullopt;
}

}  // namespace bromide::reference
