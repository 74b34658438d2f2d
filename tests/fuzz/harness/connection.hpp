#pragma once

#include <string>

#include <seine/testing/embedded_channel.hpp>

#include "fuzz/harness/input.hpp"
#include "fuzz/harness/transcript.hpp"

namespace seine::fuzz {

/// What came out at the two ends of a pipeline.
struct Outcome : Transcript {
  std::string sent;
};

/// A channel in memory, with an `Application` behind the handlers under test.
class Connection {
 public:
  Connection(const Initializer& initializer, const Application& application = {});

  [[nodiscard]] EmbeddedChannel& channel() noexcept { return channel_; }

  /// For the `Recorder` of a child channel.
  [[nodiscard]] const bool& pauses() const noexcept { return pauses_; }

  [[nodiscard]] bool has_error() const { return outcome_.has_error(); }

  /// Stops once the channel has closed.
  void feed(const Reads& reads);

  enum class Offloads { none, some };

  /// Ends the input, and checks that the channel then closes: at once, or after offloaded work.
  Outcome finish(Offloads offloads = Offloads::none);

 private:
  template <class Step>
  void drive(Step step);

  Outcome outcome_;
  bool pauses_ = false;
  /// Last, since its handlers may report as it goes.
  EmbeddedChannel channel_;
};

/// Feeds a new `Connection`, and finishes it.
Outcome outcome_of(const Initializer& initializer, const Reads& reads,
                   const Application& application = {});

/// The rule of every stream parser.
void require_same(const Outcome& at_once, const Outcome& in_chunks);

}  // namespace seine::fuzz
