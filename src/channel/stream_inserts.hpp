#pragma once

#include <cstdint>
#include <variant>
#include <vector>

#include "channel/outbound_queue.hpp"
#include "io/socket.hpp"
#include "seine/buffer/detail/pooled_queue.hpp"
#include "seine/channel/events.hpp"
#include "seine/channel/file_region.hpp"

namespace seine::detail {

/// What a stream sends besides bytes, each at its position in the `OutboundQueue`.
///
/// A file region stands in the queue as a placeholder, which is consumed once all of the region is
/// sent. So completions keep their order, and the limits bound how many files a queue holds open.
class StreamInserts {
 public:
  /// What the region counts against the limits.
  static std::size_t weight_of(const FileRegion& region) noexcept;

  void add(OutboundQueue& queue, FileRegion region, Completion& done);

  /// Keeps descriptors until there are bytes to carry them.
  Result<void> hold(Descriptors descriptors, Completion& done);
  [[nodiscard]] bool is_holding() const noexcept { return !held_.empty(); }

  /// Adds `bytes` to the queue, with the descriptors that are held.
  void attach(OutboundQueue& queue, Bytes bytes, Completion& done);

  /// As `Socket::send`, up to the next insert, or for that insert. The count is the queue's.
  io::Sent send(io::Socket& socket, OutboundQueue& queue, io::SendTiming timing);

  /// What descriptors count against the limits.
  [[nodiscard]] std::size_t extra_weight() const noexcept;

  /// What to add, modulo 2^64, to the queue's figures to get true counts of bytes.
  [[nodiscard]] std::uint64_t sent_correction() const noexcept { return sent_correction_; }
  [[nodiscard]] std::uint64_t unsent_correction() const noexcept;

  /// Drops everything, and gives the completions that the queue does not have.
  std::vector<Completion> discard() noexcept;

 private:
  struct Insert {
    std::uint64_t position;
    /// The size of its placeholder.
    std::size_t weight;
    std::variant<FileRegion, std::vector<Descriptor>> content;
  };

  io::Sent send_region(io::Socket& socket, FileRegion& region);

  PooledQueue<Insert> inserts_;
  std::vector<Descriptor> held_;
  std::vector<Completion> held_done_;
  std::size_t descriptor_count_ = 0;
  std::uint64_t sent_correction_ = 0;
};

}  // namespace seine::detail
