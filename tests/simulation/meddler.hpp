#pragma once

#include <memory>
#include <vector>

#include "simulation/witness.hpp"

namespace seine::test {

/// Does to a trial's channels and hosts what a program may do at any time: from another thread,
/// from a task, or from inside an event.
class Meddler {
 public:
  explicit Meddler(Trial& trial);

  std::shared_ptr<const Watched> watch(Pipeline& pipeline, const WatchRules& rules);

  /// For inside an event.
  void maybe_meddle(const std::shared_ptr<Watched>& watched);
  bool wants_a_throw(Watched& watched);

 private:
  using Target = std::shared_ptr<Watched>;

  void meddle_from_outside();
  void meddle(const Target& watched);
  void pause(const Target& watched);
  void read_by_hand(const Target& watched);
  void edit(const Target& watched);
  void reconfigure(const Target& watched);
  void harm(const Target& watched);
  void end_a_host();

  Trial& trial_;
  std::vector<std::weak_ptr<Watched>> watched_;
  /// The chance for each event, until the acts are used up.
  const double eagerness_;
  std::size_t acts_left_;
  std::size_t harms_left_;
};

}  // namespace seine::test
