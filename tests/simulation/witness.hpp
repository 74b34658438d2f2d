#pragma once

#include <memory>
#include <vector>

#include "simulation/trial.hpp"

namespace seine::test {

/// A channel of a trial, and what has been done to it.
struct Watched {
  Trial& trial;
  Meddler& meddler;
  const Channel channel;
  const WatchRules rules;
  /// The pauses that were taken on its loop, and so are exact.
  int pauses = 0;
  /// Those that visitors are passing on, and that had set out before any pause. All who watch one
  /// channel share the count.
  std::shared_ptr<int> messages_under_way = std::make_shared<int>(0);
  /// It was closed or failed on purpose.
  bool is_harmed = false;
  /// The witnesses that may be removed.
  std::vector<Context*> visitors = {};
};

enum class Where { first, last, before, after, instead };

/// Adds a handler that checks the order of its events and passes them on. At each, it may call the
/// meddler. This one stays to the end, and so must see every step of the channel's life.
void add_resident_witness(Pipeline& pipeline, const std::shared_ptr<Watched>& watched);

/// Adds another, which may see outbound operations too, and may go again. All but the first two
/// places are relative to `other`.
void add_visiting_witness(Pipeline& pipeline, const std::shared_ptr<Watched>& watched, Where where,
                          Context* other);

}  // namespace seine::test
