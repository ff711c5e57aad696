// The autoscheduler's decisions, as the tuner and its records see them.
//
// A decision is a Question with Alternatives, each of which is a value for every knob. All are
// legal, so an Advisor can only choose among good and bad schedules, never make a wrong one. See
// menu.h for how a decision is put.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace bromide::autoschedule {

/// What is timed to judge a decision.
enum class Scope : uint8_t {
  Pipeline,  // it changes which kernels there are
  Kernel,    // it changes only the first kernel that stores `func`
  Updates,   // it changes only the kernels of the updates of `func`
};

/// Records keep `kind`, the names of knobs and the meaning of their values, so these must not
/// change. A knob may be added: older records then leave it to the model.
struct Question {
  std::string kind;
  Scope scope = Scope::Pipeline;
  std::string func;
  /// Equal wherever the same answer makes sense, whatever the names and sizes. See structure.h.
  uint64_t structure = 0;
  /// The extents that the best answer depends on. Their product is proportional to the work.
  std::vector<int64_t> sizes;
  std::vector<std::string> knobs;
};

/// One for each knob. Alternatives that differ in few knobs, and by little, should behave alike.
using Values = std::vector<int64_t>;
/// The same by name, as it is stored.
using Answer = std::map<std::string, int64_t>;

struct Alternative {
  Values values;
  double microseconds = 0;       // predicted; 0 if nothing predicts it
  std::vector<double> measures;  // what the prediction was made from, for the learned correction
};

struct Decision {
  Question question;
  Alternative chosen;
  /// Only if the Advisor wants them: the model's own choice, then the rest by predicted time.
  std::vector<Alternative> alternatives;

  Answer answer() const;
};

/// Its functions may be called from any thread.
class Advisor {
 public:
  virtual ~Advisor() = default;

  /// An answer that is not among the alternatives is ignored. Null leaves it to the model.
  virtual const Answer* answer(const Question& /*question*/) const { return nullptr; }
  virtual bool wants_alternatives(const Question& /*question*/) const { return false; }
  /// Whether `corrected` is to rank the model's best few again.
  virtual bool corrects(const Question& /*question*/) const { return false; }
  virtual double corrected(const Question& /*question*/, const Alternative& alternative) const {
    return alternative.microseconds;
  }
};

}  // namespace bromide::autoschedule
