#pragma once

#include <chrono>
#include <cstdint>
#include <optional>

#include "seine/channel/events.hpp"
#include "seine/codec/decoder.hpp"
#include "seine/http/detail/wire.hpp"

namespace seine::http {

/// The options of a `ServerCodec`. A time-out of zero means none.
struct ServerCodecOptions {
  /// What a request may have.
  Limits limits = {};

  /// From the first byte of a head to its last: 408.
  Duration head_timeout = std::chrono::seconds(30);
  /// Between two reads of a body: 408.
  Duration body_timeout = std::chrono::seconds(60);
  /// Close a connection that has had no request for this long.
  Duration idle_timeout = std::chrono::seconds(60);
  /// Abort a connection whose peer takes nothing of a response for this long, or up to half more.
  Duration send_timeout = std::chrono::seconds(60);
  /// In a drain, wait this long for a request that may be on its way, from a client that has not
  /// been told of the close. At most half of the time that the drain has left is used.
  Duration drain_grace = std::chrono::seconds(1);
  /// For clients that have several requests on their way, and do not send them again. In a drain,
  /// one that pipelines or speaks HTTP/2 is served as before for this long, unless it rests for
  /// `drain_grace`, which must not be zero. At most half of the drain's time is used.
  Duration drain_delay = {};

  /// Answer `Expect: 100-continue` once the handlers have had the head, and have neither refused it
  /// nor paused reading. When off, a handler writes the 100.
  bool auto_continue = true;
  /// Add `Date` to a response that has none.
  bool add_date = true;
};

/// The server's side of HTTP/1.1.
///
///     struct Hello : InboundHandler<http::Request> {
///       void channel_read(Context& ctx, http::Request request) override {
///         ctx.write(http::Response{.body = Bytes::from_static("hello\n")});
///       }
///     };
///     pipeline.add_last<http::ServerCodec>();
///     pipeline.add_last<http::RequestAggregator>();
///     pipeline.add_last<Hello>();
///
/// It reads each request as a `RequestHead`, `Bytes` and an `End`. It takes a whole `Response`, or
/// a `ResponseHead`, `Bytes` or `FileRegion`s, and an `End`, at any time after the request's head.
/// The next request comes once both have ended, so pipelined replies keep their order.
///
/// Where no body may be, as in a reply to HEAD, it drops the pieces. If they pass 1 MiB of `Bytes`,
/// or the `End` takes longer than `idle_timeout`, it closes, which stops their producer.
///
/// It adds the framing and closes when either side asks. Bad input gets a 4xx and a close, and is
/// raised. After the end of a 101, or of a 2xx to CONNECT, it removes itself, and the next handler
/// gets the bytes. Loop-only. Its pipeline owns it.
class ServerCodec final : public Codec<Response&&, ResponseHead, Bytes, FileRegion, End> {
 public:
  using Emits = Types<RequestHead, Bytes, End>;  ///< The parts of each request.
  using Options = ServerCodecOptions;            ///< Its options.

  /// Throws `Errc::invalid_option`.
  explicit ServerCodec(const ServerCodecOptions& options = {});

  void handler_added(Context& ctx) override;
  void channel_read_complete(Context& ctx) override;
  void user_event_triggered(Context& ctx, Message event) override;
  void close(Context& ctx, Completion&& done) override;
  void finish_output(Context& ctx) override;

  void write(Context& ctx, Response&& response, Completion&& done) override;
  void write(Context& ctx, ResponseHead head, Completion&& done) override;
  void write(Context& ctx, Bytes piece, Completion&& done) override;
  void write(Context& ctx, FileRegion piece, Completion&& done) override;
  void write(Context& ctx, End end, Completion&& done) override;

 private:
  enum class Reply : std::uint8_t {
    none,
    awaited,
    in_body,
    /// It has ended, but the next request waits until the peer has taken it.
    sending,
  };

  /// What the current request and its response have settled.
  struct Exchange {
    bool is_head = false;
    bool is_connect = false;
    bool is_old = false;
    bool may_upgrade = false;
    bool continue_due = false;
    bool closes = false;
    /// The close does not wait for the rest of the request.
    bool abandons_request = false;
    bool switches = false;
    bool sent_file = false;
    /// The response's body has no length and no chunks.
    bool ends_at_close = false;
  };

  void decode(Context& ctx, Bytes& input) override;
  void decode_last(Context& ctx, Bytes& input) override;
  void decoder_removed(Context& ctx) override;
  void decode_head(Context& ctx, Bytes& input);
  void decode_body(Context& ctx, Bytes& input);
  void end_request(Context& ctx);
  void refuse(Context& ctx, int status, const Error& error);
  void advance(Context& ctx);
  void finish(Context& ctx);
  void hold_if_busy(Context& ctx);
  [[nodiscard]] bool is_reading_request() const noexcept;

  void begin_drain(Context& ctx, TimePoint deadline);
  [[nodiscard]] TimePoint end_of_wait(Context& ctx, Duration wanted) const noexcept;
  [[nodiscard]] bool is_drain_delayed(Context& ctx) const noexcept;
  void give_grace(Context& ctx);
  void end_grace(Context& ctx);
  void pass_drain_on(Context& ctx);

  void require_awaited(const Context& ctx, const ResponseHead& head) const;
  void write_interim(Context& ctx, ResponseHead& head, Completion& done);
  void send_continue(Context& ctx);
  void send(Context& ctx, ResponseHead& head, Response* whole, Completion& done);
  template <class Piece>
  void write_piece(Context& ctx, Piece piece, Completion& done);
  void require_body(const Context& ctx) const;
  void end_response(Context& ctx);
  void break_response(Context& ctx);
  void reset_if_cut(Context& ctx) const;

  void note_activity(Context& ctx);
  [[nodiscard]] Duration input_timeout() const noexcept;
  void arm(TimePoint deadline);
  void check_time(Context& ctx);
  [[nodiscard]] bool has_stalled(Context& ctx, TimePoint now);
  void expire_input(Context& ctx);

  ServerCodecOptions options_;
  detail::Reader reader_;
  detail::Writer writer_;
  ReadPause pause_;
  OpenHold hold_;
  Timer timer_;
  TimePoint timer_due_ = TimePoint::max();
  TimePoint waiting_since_;
  TimePoint drain_deadline_ = TimePoint::max();
  TimePoint delay_ends_ = TimePoint::max();
  /// Until then, a drain waits for one more request.
  TimePoint grace_ends_ = TimePoint::max();
  /// While output is stuck: since when, and the channel's `output_progress` then.
  std::optional<TimePoint> stuck_since_;
  std::uint64_t stuck_progress_ = 0;
  /// The bytes written so far of a body that is not sent.
  std::size_t dropped_ = 0;
  Exchange exchange_;
  Reply reply_ = Reply::none;
  bool finished_ = false;
  bool has_pipelined_ = false;
  bool draining_ = false;
  /// `Draining` waits for the end of the last request, since the channel stops reading at it.
  bool drain_held_ = false;
  /// Input has come that restarts the time-out at the end of the burst.
  bool progressed_ = false;
};

}  // namespace seine::http
