// The pipeline as the search sees it: Funcs with their sizes, arithmetic and reads, in numbers.
#pragma once

#include <optional>

#include "autoschedule/draft.h"
#include "autoschedule/index.h"
#include "autoschedule/sizes.h"

namespace bromide::autoschedule {

inline Span span_of(const Side& side) {
  return {static_cast<double>(side.min), static_cast<double>(side.min + side.extent - 1)};
}

struct Read {
  int producer = 0;
  int element = 0;
  std::vector<Index> at;
};

/// Arithmetic that is done once for each distinct value of `vars`.
struct Arithmetic {
  VarSet vars = 0;
  /// It folds away where unrolling makes these variables constant.
  std::optional<VarSet> folds_with;
  double cost = 0;  // in float multiply-adds
  /// What is left on average once choices between odd and even points are made when compiling.
  double cost_at_known_parity = 0;
};

/// A sum, minimum or maximum of neighbours, whose parts the points of a tile can share.
struct Window {
  VarSet vars = 0;
  double terms = 0;
  double cost = 0;           // of taking in one term
  std::vector<double> runs;  // of adjacent terms, along each of the Func's dimensions
};

struct Stage {
  Shape domain;
  VarSet pure = 0;
  VarSet alternating = 0;   // the variables whose parity it uses
  std::vector<Read> reads;  // of others
  std::vector<Arithmetic> arithmetic;
  std::vector<Window> windows;  // whose operations `arithmetic` leaves out
};

struct Node {
  enum class Kind : uint8_t {
    Buffer,  // an input or constant
    Pure,
    Accumulated,  // has updates that one thread can do for its own points
    Staged,       // is stored whole, and its updates have their loops already
    Settled,      // has all its loops already
  };
  Kind kind = Kind::Buffer;
  std::string name;
  Names vars;
  Shape shape;
  std::vector<int> element_bytes;
  std::vector<Stage> stages;
  std::vector<int> producers, consumers;
  std::vector<int> storage_order;  // innermost first
  uint64_t structure = 0;          // of the definitions whose loops are still to be chosen

  bool is_output = false;
  bool is_at_root = false;  // as an output is, or because a family needs it there
  double outside = 0;       // the share of its points that a boundary condition supplies
  double repeats = 1;       // how often a Settled node computes each of its points
  /// Whether its layout has a short dimension innermost, for consumers that gather from it.
  bool is_of_records = false;
  /// The elements of a pixel, if it is an input or output of interleaved channels; else 0.
  int channels = 0;
  /// What a tile of its consumers needs of it: a size that does not depend on the call, one that
  /// does only where a reduction reads whole rows, or any other.
  enum class Tiles : uint8_t { Regular, WholeRows, Irregular };
  Tiles tiles = Tiles::Regular;
  VarSet whole = 0;      // the dimensions that an update sweeps or scatters to
  int shift = -1;        // a dimension that moves a producer's rows, as a disparity does
  VarSet broadcast = 0;  // the dimensions along which it reads one point of a Func
  VarSet switched = 0;   // the dimensions that choose between expressions

  int rank() const { return static_cast<int>(shape.size()); }
  int point_bytes() const;
  double bytes() const { return volume(shape) * point_bytes(); }
};

/// Producers come before their consumers.
using Graph = std::vector<Node>;

/// `staged` names the Funcs whose updates the draft has scheduled.
Graph build_graph(const Draft& draft, const std::set<std::string>& staged,
                  analysis::Estimator& estimate);

}  // namespace bromide::autoschedule
