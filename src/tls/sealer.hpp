#pragma once

#include <cstddef>
#include <vector>

#include "engine.hpp"
#include "seine/channel/completion.hpp"

namespace seine::tls::detail {

/// Packs writes into records. Whole records are encrypted from where they are. What is left over
/// waits for the next write or for `seal`, and so do the completions.
class Sealer {
 public:
  /// What a completion counts against the channel's limits, as in the channel's own queue.
  static constexpr std::size_t completion_weight = 96;

  explicit Sealer(Engine& engine) : engine_(engine) {}

  /// It keeps `done` even if it fails.
  Result<void> add(Bytes data, Completion&& done);

  /// Encrypts what is left over.
  Result<void> seal();

  /// One completion for all that were added, or an empty one while some of their bytes wait.
  Completion take_completion();

  /// Forgets what waits, and gives the completion for it.
  Completion discard();

  [[nodiscard]] std::size_t weight() const noexcept {
    return rest_.size() + (earlier_.size() + (last_ ? 1 : 0)) * completion_weight;
  }

 private:
  Engine& engine_;
  Bytes rest_;
  /// Most records have one completion at most, and it needs no list.
  Completion last_;
  std::vector<Completion> earlier_;
};

}  // namespace seine::tls::detail
