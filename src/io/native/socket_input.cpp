// Reading and accepting on a socket that is ready for it.

#include <algorithm>
#include <array>

#include "io/native/calls.hpp"
#include "io/native/native_socket.hpp"
#include "io/received.hpp"

namespace seine::io {
namespace {

constexpr std::size_t receive_block_size = std::size_t{64} << 10;

}  // namespace

void NativeSocket::read_now(Buffer& block) {
  if (packet_limit_ > 0) return receive_packets();
  listening_ ? accept_burst(max_burst) : receive_burst(block, max_burst);
}

void NativeSocket::receive_burst(Buffer& block, unsigned most_reads) {
  const NativeHandle socket = descriptor_.get();
  for (unsigned reads = 0; reads < most_reads && reading_; ++reads) {
    const std::span<std::byte> room =
        block.prepare(receive_block_size)
            .first(std::min<std::size_t>(receive_block_size, read_limit_));
    std::vector<Descriptor> passed;
    const Transfer got = descriptor_limit_ == 0
                             ? receive_now(socket, room)
                             : receive_now(socket, room, descriptor_limit_, passed);
    if (got.count == 0) {
      const std::error_code known = take_known_error();
      if (got.is_blocked && !known) break;
      return events_->on_input_end(known ? known : got.error);
    }

    const bool more = passed.empty() ? events_->on_received(take_received(block, got.count))
                                     : events_->on_received_with(std::move(passed),
                                                                 take_received(block, got.count));
    // A short read has emptied the socket, so another would only fail.
    if (!more || got.count < room.size()) break;
  }
  if (events_) events_->on_burst_end();
}

[[gnu::noinline]] void NativeSocket::accept_burst(unsigned most_accepts) {
  for (unsigned accepts = 0; accepts < most_accepts && reading_; ++accepts) {
    NativeAddress peer;
    if (Descriptor socket{accept_now(descriptor_.get(), peer)}) {
      if (!events_->on_accepted(std::move(socket), peer.to_address())) break;
      if (accepts == 0 && reading_) {
        const unsigned more = waiting_connections(descriptor_.get()).value_or(most_accepts);
        most_accepts = std::min(most_accepts, 1 + more);
      }
    } else if (const Transfer failed = failed_transfer(); failed.is_blocked) {
      break;
    } else if (!is_passing_accept_error(failed.error.value())) {
      return events_->on_input_end(failed.error);
    }
  }
  if (events_) events_->on_burst_end();
}

[[gnu::noinline]] void NativeSocket::receive_packets() {
  if (const std::error_code known = take_known_error()) return events_->on_input_end(known);
  std::array<Packet, max_packet_batch> packets;
  const Transfer got =
      receive_datagrams(descriptor_.get(), std::span(packets).first(packet_limit_), read_limit_);
  if (got.count > 0) events_->on_packets(std::span(packets).first(got.count));
  if (got.error && events_) events_->on_input_end(got.error);
}

}  // namespace seine::io
