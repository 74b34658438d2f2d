// Echoed datagrams. A batch is one segmented send, which passes through the kernel's stack once and
// is cut up at the server's socket. That keeps this side cheaper than a server on sendmmsg.
//
// Each datagram starts with a tag that no other has, so echoes may come in any order, and one that
// is late can be told from a duplicate.

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstring>
#include <string>
#include <unordered_map>
#include <vector>

#include "failure.hpp"
#include "runs.hpp"
#include "script.hpp"
#include "timed_run.hpp"

namespace load {
namespace {

/// The socket's id, above the number of the datagram on that socket.
using Tag = std::uint64_t;
constexpr int tag_number_bits = 48;

// The kernel's limits on a segmented send.
constexpr std::size_t max_segments = 64;
constexpr std::size_t max_segmented_size = 65'507;

class Datagrams final : public TimedRun {
 public:
  explicit Datagrams(const Options& options)
      : TimedRun(options, options.size),
        bodies_{.text = Noise().take(options.size + Script::variants),
                .stride = 1,
                .batch_size = options.size - sizeof(Tag)},
        batches_(options.connections) {}

  /// The datagrams of the measured time that had not come back when the run ended.
  [[nodiscard]] double lost() const {
    return static_cast<double>(std::ranges::count(abandoned_, Phase::measuring,
                                                  &decltype(abandoned_)::value_type::second));
  }

 private:
  /// In ticks and not in time, so that a pause of this process is not taken for a loss.
  static constexpr int patience = std::chrono::milliseconds(50) / tick_period;

  struct Batch {
    Tag first = 0;
    /// One bit for each datagram that has not come back.
    std::uint64_t awaited = 0;
    int age = 0;
    Phase phase = Phase::warming_up;
    std::string bytes;
  };

  [[nodiscard]] std::string_view body_of(Tag tag) const {
    return bodies_.batch(static_cast<unsigned>(tag % Script::variants));
  }

  void begin() override {
    for (Connection& each : connections_) {
      each.fd = connect_udp(options_.port, options_.size);
      engine_->add(each);
      batches_[each.id].first = Tag{each.id} << tag_number_bits;
      start(each, Clock::now());
    }
    in_flight_ = connections_.size();
  }

  void start(Connection& connection, Clock::time_point time) {
    Batch& batch = batches_[connection.id];
    batch.first += options_.depth;
    batch.awaited = ~std::uint64_t{0} >> (max_segments - options_.depth);
    batch.age = 0;
    batch.phase = phase_;
    batch.bytes.clear();
    for (Tag tag = batch.first; tag < batch.first + options_.depth; ++tag) {
      batch.bytes.append(reinterpret_cast<const char*>(&tag), sizeof tag).append(body_of(tag));
    }
    connection.started = time;
    engine_->send(connection, batch.bytes);
  }

  void finish(Connection& connection, Clock::time_point time) {
    if (phase_ == Phase::draining) {
      --in_flight_;
    } else {
      start(connection, time);
    }
  }

  [[nodiscard]] Tag verify(const Connection& connection, std::string_view data) const {
    if (data.size() != options_.size) fail("an echo differs in size from its datagram");
    Tag tag = 0;
    std::memcpy(&tag, data.data(), sizeof tag);
    if (data.substr(sizeof tag) != body_of(tag)) fail("an echo differs from its datagram");
    if (tag >> tag_number_bits != connection.id) fail("an echo came to the wrong socket");
    return tag;
  }

  void on_data(Connection& connection, std::string_view data) override {
    const Tag tag = verify(connection, data);
    Batch& batch = batches_[connection.id];
    const std::uint64_t index = tag - batch.first;
    const std::uint64_t bit = index < max_segments ? std::uint64_t{1} << index : 0;
    const bool is_awaited = (batch.awaited & bit) != 0;
    if (!is_awaited && abandoned_.erase(tag) == 0) fail("a surplus datagram arrived");
    ++ops_;
    if (!is_awaited) return;
    batch.awaited &= ~bit;
    if (batch.awaited != 0) return;
    const Clock::time_point time = Clock::now();
    latency_.add(time - connection.started);
    finish(connection, time);
  }

  void on_tick() override {
    for (Connection& each : connections_) {
      Batch& batch = batches_[each.id];
      if (batch.awaited == 0 || ++batch.age <= patience) continue;
      for (; batch.awaited != 0; batch.awaited &= batch.awaited - 1) {
        const auto index = static_cast<Tag>(std::countr_zero(batch.awaited));
        abandoned_.emplace(batch.first + index, batch.phase);
      }
      finish(each, Clock::now());
    }
  }

  Script bodies_;
  std::vector<Batch> batches_;
  /// The datagrams that are no longer waited for, and when each was sent.
  std::unordered_map<Tag, Phase> abandoned_;
};

}  // namespace

Report run_udp(const Options& options) {
  if (options.size < sizeof(Tag)) fail("udp needs a --size of at least 8");
  if (options.depth > max_segments) fail("udp needs a --depth of at most 64");
  if (options.size * options.depth > max_segmented_size) {
    fail("udp needs size times depth to be at most 65507");
  }
  Datagrams datagrams(options);
  Report report = datagrams.run();
  if (datagrams.lost() > static_cast<double>(options.connections * options.depth)) {
    fail(std::to_string(static_cast<long>(datagrams.lost())) + " datagrams were lost");
  }
  report.add("lost", datagrams.lost());
  return report;
}

}  // namespace load
