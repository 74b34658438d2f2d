// How a UDP channel sends.

#include <algorithm>
#include <array>

#include "base/ip.hpp"
#include "channel/datagram_channel.hpp"

namespace seine::detail {
namespace {

std::unexpected<Error> refusal(std::errc code, const char* text) {
  return failure({std::make_error_code(code), text});
}

/// The kernel's error, with what its own text leaves out.
Error explain(std::error_code error, const io::Packet& packet, const ChannelOptions& options) {
  if (error == std::errc::message_size) {
    return {error, "a datagram of " + std::to_string(packet.data.size()) + " bytes is too long"};
  }
  if (error == std::errc::permission_denied && !options.datagram.broadcast) {
    return {error, "permission denied; a broadcast needs option datagram.broadcast"};
  }
  return packet.local.is_ip() ? Error(error).with_context("from " + packet.local.host()) : error;
}

}  // namespace

void DatagramChannel::write(MessageRef message, Completion& done) {
  if (closing) return complete(done, failure(Errc::closed_channel));
  io::Packet packet;
  if (message.type == message_type<Datagram>) {
    auto& datagram = *static_cast<Datagram*>(message.value);
    packet = {.data = std::move(datagram.data),
              .peer = unmapped(datagram.peer),
              .local = unmapped(datagram.local)};
  } else if (message.type == message_type<Bytes>) {
    packet.data = std::move(*static_cast<Bytes*>(message.value));
  } else {
    return refuse_type(message, done);
  }
  if (refuses(packet.data.size())) {
    overflow(done);
    return;
  }
  try {
    // It may wait for long, and counts only at its own size.
    if (send_waiting_) packet.data.compact();
    queue_.push_back({.packet = std::move(packet), .done = {}});
  } catch (const std::bad_alloc&) {
    // Unlike a stream, it is none the worse for a message that is missing.
    return complete(done,
                    failure(error_of("write on", local_address(), std::errc::not_enough_memory)));
  }
  queue_.back().done = std::move(done);
  queued_bytes_ += queue_.back().packet.data.size();
  mark_unflushed();
  check_high_mark();
}

void DatagramChannel::shutdown_output(Completion& done) {
  complete(done, failure({Errc::illegal_state, "a UDP channel has no stream to shut down"}));
}

void DatagramChannel::flush_queue() {
  if (!was_active()) {
    fail_queue(Errc::not_connected);
    return update_writability();
  }
  flushed_ = queue_.size();
  resume_output();
}

void DatagramChannel::drain_queue(Duration timeout) {
  if (!was_active()) return finish_close({});
  update_reading();
  flush_queue();
  limit_drain(timeout);
}

void DatagramChannel::resume_output() {
  if (!is_open()) return;
  if (sending_ || write_depth > 0) return defer_output(sending_);
  sending_ = true;
  // What completions add meanwhile waits for the end of the turn, or a chain could hold the loop.
  for (std::size_t due = flushed_; due > 0 && !send_waiting_ && is_open();) due -= send_batch(due);
  update_writability();
  sending_ = false;
  if (closing && queue_.empty()) finish_close({});
}

Result<void> DatagramChannel::prepare(io::Packet& packet) const {
  const Address local = local_address();
  const Address& peer = packet.peer;
  if (is_connected()) {
    if (peer.family() != Address::Family::none && peer != remote_address())
      return refusal(std::errc::already_connected, "the channel is connected to another peer");
    packet.peer = packet.local = {};
    return {};
  }
  if (peer.family() == Address::Family::none) {
    return refusal(std::errc::destination_address_required,
                   "the channel is not connected, so write a Datagram that has a peer");
  }
  if (peer.port() == 0)
    return failure({Errc::invalid_address, "a UDP peer needs an IP address and a port"});
  if (!can_reach(peer.family())) {
    return refusal(std::errc::address_family_not_supported, peer.family() == Address::Family::ipv4
                                                                ? "the channel is for IPv6 only"
                                                                : "the channel is for IPv4 only");
  }
  // With another port, it was read from another channel, and is only being passed on.
  const Address& source = packet.local;
  if (source.family() != peer.family() || (source.port() != local.port() && source.port() != 0) ||
      !local.is_wildcard() || is_multicast(source)) {
    packet.local = {};
  }
  return {};
}

/// Gives how many writes it has ended.
std::size_t DatagramChannel::send_batch(std::size_t limit) {
  std::array<const io::Packet*, io::max_packet_batch> batch;
  std::size_t count = 0;
  Result<void> valid;
  queue_.for_each_while([&](Write& write) {
    valid = prepare(write.packet);
    if (valid) batch[count++] = &write.packet;
    return valid && count < std::min(limit, batch.size());
  });
  if (count == 0) {
    fail_first(valid.error());
    return 1;
  }

  const io::PacketsSent sent = socket_->send_packets(std::span(batch).first(count));
  send_waiting_ = sent.waiting;
  settle(sent.count, sent.error);
  if (sent.earlier_error) {
    pipeline().fire_exception_caught(error_of(
        is_connected() ? "an earlier write to" : "an earlier write on", sent.earlier_error));
  }
  return sent.count + (sent.error ? 1 : 0);
}

void DatagramChannel::on_sent(std::size_t count, std::error_code error) {
  send_waiting_ = false;
  sending_ = true;
  settle(count, error);
  sending_ = false;
  resume_output();
}

void DatagramChannel::settle(std::size_t count, std::error_code error) {
  sent_ = count;
  finish_sent();
  if (error && is_open()) fail_first(explain(error, queue_.front().packet, options()));
}

DatagramChannel::Write DatagramChannel::take_first() noexcept {
  --flushed_;
  queued_bytes_ -= queue_.front().packet.data.size();
  return queue_.pop_front();
}

void DatagramChannel::finish_sent() noexcept {
  while (sent_ > 0) {
    --sent_;
    Write write = take_first();
    bytes_sent_ += write.packet.data.size();
    loop().counters().sent(write.packet.data.size());
    write.done.finish();
  }
}

void DatagramChannel::fail_first(const Error& cause) {
  Write write = take_first();
  const Address peer = write.packet.peer == Address() ? remote_address() : write.packet.peer;
  complete(write.done, failure(peer == Address() ? error_of("write on", local_address(), cause)
                                                 : error_of("write to", peer, cause)));
}

void DatagramChannel::fail_queue(const Error& error) noexcept {
  // A completion may have closed the channel before the rest of its batch was told.
  finish_sent();
  PooledQueue<Write> failed_writes(std::move(queue_));
  flushed_ = queued_bytes_ = 0;
  fail_writes(failed_writes, error);
}

}  // namespace seine::detail
