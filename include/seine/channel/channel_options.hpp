#pragma once

#include <chrono>
#include <cstddef>
#include <optional>

#include "seine/base/datagram_options.hpp"
#include "seine/base/socket_options.hpp"
#include "seine/base/time.hpp"

namespace seine {

/// The options of a channel. Set them on a bootstrap, or change them with `Channel::configure`.
/// A time-out of zero means none.
struct ChannelOptions {
  /// What the operating system applies to the socket.
  SocketOptions socket = {};
  /// What only a UDP channel has.
  DatagramOptions datagram = {};

  /// Keep reading. When off, each `read` gives one read.
  bool auto_read = true;
  /// Flush what was written before the loop sleeps. When off, writes wait for `flush`.
  bool auto_flush = true;
  /// At the end of the peer's stream, stay open for writing and fire `InputShutdown`.
  bool allow_half_closure = false;
  /// Close when a send fails. When off, only the output is shut down.
  bool auto_close = true;
  /// The most bytes in one `channel_read`. A back end may give fewer.
  std::size_t max_read_size = std::size_t{64} << 10;
  /// The most descriptors that a Unix channel takes with one read; see `Descriptors`. More fail
  /// the channel. At zero, the kernel drops any that the peer sends.
  std::size_t max_received_descriptors = 0;

  /// An unwritable channel turns writable again when fewer bytes than this wait to be sent.
  std::size_t low_water_mark = std::size_t{32} << 10;
  /// The channel turns unwritable when more bytes than this wait.
  std::size_t high_water_mark = std::size_t{64} << 10;

  /// Stop reading while more than this is flushed and unsent; `SIZE_MAX` never stops. By default an
  /// accepted channel stops at 1 MiB, and a stream of one at 256 KiB, or at four times the high
  /// mark if that is more. A client does not, since two peers that both stop would wait for each
  /// other.
  std::optional<std::size_t> stop_reading_above = {};
  /// Close if the peer takes nothing for this long while the channel is unwritable and not reading.
  Duration stall_timeout = std::chrono::seconds(60);

  /// A write fails if the bytes waiting, without the largest message, would pass this.
  std::size_t max_pending_bytes = std::size_t{16} << 20;
  /// Also close the channel when `max_pending_bytes` is passed, unless it is a UDP channel.
  bool close_on_overflow = true;

  /// How long a connect may take, for each address that is tried.
  Duration connect_timeout = std::chrono::seconds(30);
  /// When an address has not answered for this long, the host's next one is tried beside it, with
  /// IPv6 and IPv4 taking turns (Happy Eyeballs). Zero tries one at a time.
  Duration connect_attempt_delay = std::chrono::milliseconds(250);
  /// How long `close` and `shutdown_output` may take to send what is queued.
  Duration close_timeout = std::chrono::seconds(30);

  /// After a close, the peer's input is discarded so that it gets no reset. That ends with its
  /// stream, or after `max_linger_bytes`, or after `linger_timeout` if it has acknowledged all that
  /// was sent, or after `close_timeout`. A `linger_timeout` of zero closes the socket at once.
  Duration linger_timeout = std::chrono::seconds(2);
  /// The most input that is discarded after a close; see `linger_timeout`.
  std::size_t max_linger_bytes = std::size_t{16} << 20;
};

}  // namespace seine
