#include "autoschedule/thread_work.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <unordered_set>

#include "autoschedule/windows.h"
#include "support/hash.h"

namespace bromide::autoschedule {
namespace {

// Far more than one thread should be given, which also bounds the time taken here.
constexpr size_t kMostReads = 12000;
constexpr int kInteriorCorner = 1024;
constexpr int kMostAccumulators = 160;
constexpr double kWaitingTerms = 48;

struct Visit {
  Point point{};
  VarSet constants = 0;  // the coordinates that are known when compiling
  uint32_t elements = 0;
};

// How a node's coordinates change from thread to thread.
struct Motion {
  std::vector<double> lane, row;
  VarSet gathered = 0;
  /// What divides the distance between any two threads' or iterations' coordinates.
  std::vector<int64_t> period;
  bool is_even = true;
};

struct Demand {
  std::vector<Visit> visits;
  std::unordered_map<uint64_t, size_t> positions;
  size_t references = 0;
  Motion motion;
};

VarSet first_vars(size_t count) { return (VarSet{1} << count) - 1; }

// All the points of a box, first dimension fastest.
std::vector<Visit> points_of(const Visit& corner, const std::vector<int>& extents) {
  std::vector<Visit> visits{corner};
  for (size_t d = 0; d < extents.size(); ++d) {
    const size_t slice = visits.size();
    for (size_t i = 0; i < slice * (extents[d] - 1); ++i) {
      visits.push_back(visits[i]);
      ++visits.back().point[d];
    }
  }
  return visits;
}

// The one dimension in which this step leads to just beyond the tile, or -1.
int adjoining(const std::vector<double>& step, const std::vector<int>& extents) {
  int found = -1;
  for (int d = 0; d < std::ssize(extents); ++d) {
    if (step[d] == 0) continue;
    if (found >= 0 || step[d] != extents[d]) return -1;
    found = d;
  }
  return found;
}

class Counter {
 public:
  Counter(const Graph& graph, const Places& places, int reduction_unroll)
      : graph_(graph), places_(places), reduction_unroll_(reduction_unroll) {}

  ThreadWork work;

  // One stretch of straight code, run `times` times.
  void evaluate(const Stage& first, const std::vector<Visit>& visits, const Motion& motion,
                double times) {
    std::map<int, Demand, std::greater<>> demands;
    add_stage(first, visits, motion, times, demands);
    while (!demands.empty() && work.is_feasible) {
      const auto entry = demands.extract(demands.begin());
      const int id = entry.key();
      const Demand& demand = entry.mapped();
      const Node& node = graph_[id];
      for (const int bytes : node.element_bytes)
        work.narrowest_bytes = std::min(work.narrowest_bytes, bytes);
      note_live(node, demand);
      if (is_stored(places_[id])) {
        add_loads(id, demand, times);
      } else if (node.kind == Node::Kind::Pure) {
        work.outside = std::max(work.outside, node.outside);
        add_stage(node.stages[0], demand.visits, demand.motion, times, demands);
      } else if (places_[id] == Place::Thread) {
        accumulate_hull(id, demand, times);
      } else {
        const double before = work.code_size;
        const auto uses = static_cast<double>(demand.visits.size());
        accumulate(id, demand.visits[0], std::vector<int>(node.shape.size(), 1), demand.motion,
                   times * uses);
        work.code_size += (work.code_size - before) * (uses - 1);
      }
    }
  }

  void accumulate(int id, Visit corner, std::vector<int> extents, const Motion& motion,
                  double times) {
    const Node& node = graph_[id];
    double points = static_cast<double>(node.element_bytes.size());
    for (int d = 0; d < node.rank(); ++d) {
      if ((node.whole >> d & 1) != 0) {
        extents[d] = static_cast<int>(std::min<int64_t>(node.shape[d].extent, 1 << 20));
        corner.point[d] = static_cast<int32_t>(node.shape[d].min);
      }
      points *= extents[d];
    }
    work.is_feasible = work.is_feasible && points <= (node.whole != 0 ? 2 : 1) * kMostAccumulators;
    if (!work.is_feasible) return;
    work.accumulators[id] = {extents, adjoining(motion.lane, extents),
                             adjoining(motion.row, extents)};
    if (node.whole == 0) work.live_values += points;
    for (const Stage& stage : node.stages) {
      std::vector<int> unrolled(node.shape.size() + stage.domain.size(), 1);
      for (int d = 0; d < node.rank(); ++d)
        unrolled[d] = (stage.pure >> d & 1) != 0 ? extents[d] : 1;
      double iterations = volume(stage.domain);
      if (!stage.domain.empty()) {
        size_t var = node.shape.size();
        for (const int terms : unrolled_terms(node, stage, reduction_unroll_))
          iterations /= unrolled[var++] = terms;
        work.iterations += times * iterations;
        work.arithmetic += times * iterations * (3 + static_cast<double>(stage.reads.size()));
      }
      const std::vector<Visit> visits = points_of(corner, unrolled);
      if ((node.whole & ~stage.pure) != 0)
        work.scatters += times * iterations * static_cast<double>(visits.size());
      Motion in_loop = motion;
      for (size_t v = node.shape.size(); v < unrolled.size(); ++v)
        in_loop.period.push_back(
            unrolled[v] >= stage.domain[v - node.shape.size()].extent ? 0 : unrolled[v]);
      evaluate(stage, visits, in_loop, times * iterations);
    }
  }

 private:
  void accumulate_hull(int id, const Demand& demand, double times) {
    Visit corner = demand.visits[0];
    std::vector<int> extents;
    for (int d = 0; d < graph_[id].rank(); ++d) {
      int32_t last = corner.point[d];
      for (const Visit& visit : demand.visits) {
        corner.point[d] = std::min(corner.point[d], visit.point[d]);
        last = std::max(last, visit.point[d]);
        corner.constants &= visit.constants;
      }
      extents.push_back(last - corner.point[d] + 1);
    }
    work.is_feasible = work.is_feasible && (demand.motion.gathered & ~graph_[id].whole) == 0;
    accumulate(id, corner, extents, demand.motion, times);
  }

  // Values with several uses stay live; along the rows, only a window of them does.
  void note_live(const Node& node, const Demand& demand) {
    const auto count = static_cast<double>(demand.visits.size());
    const double reuse = static_cast<double>(demand.references) / count;
    if (reuse < 1.2) return;
    std::unordered_set<int32_t> rows;
    for (int d = 0; d < node.rank(); ++d) {
      if (demand.motion.row[d] == 0 || !rows.empty()) continue;
      for (const Visit& visit : demand.visits) rows.insert(visit.point[d]);
    }
    const double window =
        rows.empty() ? 1 : std::min(1.0, 0.7 * reuse / static_cast<double>(rows.size()));
    work.live_values += count * window * static_cast<double>(node.element_bytes.size());
  }

  void add_stage(const Stage& stage, const std::vector<Visit>& visits, const Motion& motion,
                 double times, std::map<int, Demand, std::greater<>>& demands) {
    reads_ += visits.size() * (stage.reads.size() + 1);
    work.is_feasible = work.is_feasible && reads_ <= kMostReads;
    if (!work.is_feasible) return;
    VarSet of_known_parity = 0;
    for (size_t v = 0; v < motion.period.size(); ++v)
      of_known_parity |= motion.period[v] % 2 == 0 ? VarSet{1} << v : 0;
    const bool knows_parity = (stage.alternating & ~of_known_parity) == 0;
    std::vector<uint64_t> distinct;
    for (const Arithmetic& arithmetic : stage.arithmetic) {
      distinct.clear();
      for (const Visit& visit : visits) {
        if (arithmetic.folds_with && (*arithmetic.folds_with & ~visit.constants) == 0) continue;
        distinct.push_back(hash_point(visit.point, arithmetic.vars));
      }
      std::sort(distinct.begin(), distinct.end());
      const double cost =
          (knows_parity ? arithmetic.cost_at_known_parity : arithmetic.cost) *
          static_cast<double>(std::unique(distinct.begin(), distinct.end()) - distinct.begin());
      work.arithmetic += cost * times;
      work.code_size += cost;
    }
    for (const Window& window : stage.windows) add_window(window, visits, times);
    for (const Read& read : stage.reads) {
      Demand& demand = demands[read.producer];
      follow(read, motion, demand.motion);
      VarSet used = 0;
      for (const Index& index : read.at) used |= index.vars;
      distinct.clear();
      for (const Visit& visit : visits) {
        distinct.push_back(hash_point(visit.point, used));
        add_visit(read, visit, demand);
      }
      std::sort(distinct.begin(), distinct.end());
      demand.references +=
          static_cast<size_t>(std::unique(distinct.begin(), distinct.end()) - distinct.begin());
    }
  }

  void add_window(const Window& window, const std::vector<Visit>& visits, double times) {
    const auto count_distinct = [&](VarSet vars) {
      std::unordered_set<uint64_t> distinct;
      for (const Visit& visit : visits) distinct.insert(hash_point(visit.point, vars));
      return static_cast<double>(distinct.size());
    };
    const double points = count_distinct(window.vars);
    double operations = window.terms - 1;
    for (size_t d = 0; d < window.runs.size(); ++d) {
      if (window.runs[d] == window.terms) continue;
      const double side_by_side = points / count_distinct(window.vars & ~(VarSet{1} << d));
      operations = std::min(operations, shared_operations(window, d, side_by_side));
    }
    work.shares_terms = work.shares_terms || operations < window.terms - 1;
    work.arithmetic += times * points * operations * window.cost;
    work.code_size += points * operations * window.cost;
    // The totals of long windows grow side by side, with the terms that wait for their partners.
    if (window.terms >= kManyTerms && points > 1) work.live_values += points + kWaitingTerms;
  }

  void follow(const Read& read, const Motion& from, Motion& to) {
    to.lane.resize(read.at.size());
    to.row.resize(read.at.size());
    to.period.resize(read.at.size());
    for (size_t d = 0; d < read.at.size(); ++d) {
      const Index& index = read.at[d];
      double lane = 0;
      double row = 0;
      VarSet moving = from.gathered;
      for (size_t v = 0; v < from.lane.size(); ++v) {
        if (from.lane[v] == 0 && from.row[v] == 0) continue;
        const double slope = index.slope(static_cast<int>(v));
        lane += slope * from.lane[v];
        row += slope * from.row[v];
        moving |= VarSet{1} << v;
      }
      to.period[d] = std::gcd(to.period[d], index.period(from.period));
      to.is_even = to.is_even && from.is_even && index.is_even(from.lane);
      to.lane[d] = std::max(to.lane[d], std::fabs(lane));
      to.row[d] = std::max(to.row[d], std::fabs(row));
      if ((index.vars & (index.is_gather ? moving : from.gathered)) != 0)
        to.gathered |= VarSet{1} << d;
      work.is_clamped = work.is_clamped || (index.is_clamped && (lane != 0 || row != 0));
    }
  }

  static void add_visit(const Read& read, const Visit& from, Demand& demand) {
    Visit visit;
    for (size_t d = 0; d < read.at.size(); ++d) {
      visit.point[d] = static_cast<int32_t>(std::clamp(read.at[d].at(from.point), -1e9, 1e9));
      if (!read.at[d].is_gather && (read.at[d].vars & ~from.constants) == 0)
        visit.constants |= VarSet{1} << d;
    }
    const auto [position, is_new] = demand.positions.emplace(
        hash_point(visit.point, first_vars(read.at.size())), demand.visits.size());
    if (is_new) demand.visits.push_back(visit);
    demand.visits[position->second].elements |= uint32_t{1} << std::min(read.element, 31);
  }

  void add_loads(int id, const Demand& demand, double times) {
    const Node& node = graph_[id];
    Loads loads{id,
                0,
                0,
                demand.motion.lane,
                demand.motion.row,
                demand.motion.gathered != 0,
                demand.motion.is_even};
    const int inner = node.rank() > 0 ? node.storage_order[0] : 0;
    // A vector must be aligned in every thread.
    int64_t period = node.rank() == 0 ? 1 : demand.motion.period[inner];
    if (node.channels > 0) period = std::gcd(period, node.channels * demand.motion.period[1]);
    const auto width = static_cast<double>(std::gcd(period, 16 / node.element_bytes[0]));
    int32_t origin = node.kind == Node::Kind::Buffer || node.is_output ? 0 : INT32_MAX;
    for (const Visit& visit : demand.visits)
      origin = origin == 0 ? 0 : std::min(origin, visit.point[inner]);
    std::unordered_map<uint64_t, uint32_t> groups;
    std::unordered_set<int32_t> columns;
    for (const Visit& visit : demand.visits) {
      columns.insert(visit.point[inner]);
      Point group = visit.point;
      if (node.channels > 0) group[0] += node.channels * (std::exchange(group[1], 0) % (1 << 20));
      group[inner] =
          static_cast<int32_t>(std::floor(static_cast<double>(group[inner] - origin) / width));
      groups[hash_point(group, first_vars(node.shape.size()))] |= visit.elements;
      loads.elements += __builtin_popcount(visit.elements);
    }
    for (const auto& [group, elements] : groups) loads.vectors += __builtin_popcount(elements);
    loads.columns = static_cast<double>(columns.size());
    work.code_size += loads.vectors;
    loads.elements *= times;
    loads.vectors *= times;
    work.loads.push_back(std::move(loads));
  }

  const Graph& graph_;
  const Places& places_;
  int reduction_unroll_;
  size_t reads_ = 0;
};

Visit interior_corner(const Node& node, const std::vector<int>& extents) {
  Visit corner;
  for (int d = 0; d < node.rank(); ++d) {
    const Side& side = node.shape[d];
    const bool is_covered = side.is_fixed && extents[d] >= side.extent;
    corner.point[d] = is_covered ? static_cast<int32_t>(side.min) : kInteriorCorner;
    if (is_covered) corner.constants |= VarSet{1} << d;
  }
  return corner;
}

}  // namespace

double RegisterTile::points() const {
  double count = 1;
  for (const int extent : extents) count *= extent;
  return count;
}

std::vector<int> unrolled_terms(const Node& node, const Stage& stage, int unroll) {
  const Shape& domain = stage.domain;
  // The corners that a sample is splatted to share its loads.
  if ((node.whole & ~stage.pure) != 0 && domain.size() > 1 && domain[0].is_fixed &&
      domain[0].extent <= 4)
    unroll = std::max(unroll, static_cast<int>(domain[0].extent));
  std::vector<int> terms;
  for (const Side& side : domain) {
    terms.push_back(static_cast<int>(std::min<int64_t>(unroll, side.extent)));
    unroll = side.is_fixed ? unroll / terms.back() : 1;
  }
  return terms;
}

bool reads_global(const ThreadWork& work, const Places& places) {
  return std::any_of(work.loads.begin(), work.loads.end(),
                     [&](const Loads& loads) { return places[loads.producer] == Place::Root; });
}

ThreadWork count_work(const Graph& graph, const Places& places, int id, const RegisterTile& tile) {
  const Node& node = graph[id];
  Counter counter(graph, places, tile.reduction_unroll);
  Motion motion{std::vector<double>(node.shape.size()), std::vector<double>(node.shape.size())};
  if (tile.lane_dim >= 0) motion.lane[tile.lane_dim] = tile.extents[tile.lane_dim];
  if (tile.row_dim >= 0) motion.row[tile.row_dim] = tile.extents[tile.row_dim];
  const Visit corner = interior_corner(node, tile.extents);
  for (int d = 0; d < node.rank(); ++d)
    motion.period.push_back((corner.constants >> d & 1) != 0 ? 0 : tile.extents[d]);
  counter.work.outside = node.outside;
  if (node.kind == Node::Kind::Accumulated) {
    counter.accumulate(id, corner, tile.extents, motion, 1);
  } else {
    counter.evaluate(node.stages[0], points_of(corner, tile.extents), motion, 1);
  }
  for (const int bytes : node.element_bytes)
    counter.work.narrowest_bytes = std::min(counter.work.narrowest_bytes, bytes);
  return std::move(counter.work);
}

ThreadWork count_update_work(const Graph& graph, const Places& places, int id, int index) {
  const Node& node = graph[id];
  const Stage& stage = node.stages[index];
  Counter counter(graph, places, 1);
  const size_t vars = node.shape.size() + stage.domain.size();
  Motion motion{std::vector<double>(vars), std::vector<double>(vars), 0,
                std::vector<int64_t>(vars, 1)};
  if (vars > 0)
    motion.lane[(stage.pure & 1) != 0 || stage.domain.empty() ? 0 : node.shape.size()] = 1;
  counter.evaluate(stage, {interior_corner(node, std::vector<int>(node.shape.size(), 1))}, motion,
                   1);
  return std::move(counter.work);
}

}  // namespace bromide::autoschedule
