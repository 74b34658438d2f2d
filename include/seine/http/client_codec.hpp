#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "seine/codec/decoder.hpp"
#include "seine/http/detail/wire.hpp"

namespace seine::http {

/// The options of a `ClientCodec`.
struct ClientCodecOptions {
  /// What a response may have.
  Limits limits = {};
  /// How many requests may wait for their responses. One more fails with `Errc::rejected`.
  std::size_t max_pipelined = 64;
  /// How many interim responses may come before a final one.
  std::size_t max_interim = 16;
};

/// The client's side of HTTP/1.1, on one connection. `Client` adds URLs, pools and deadlines.
///
///     pipeline.add_last<http::ClientCodec>();  // in the initializer
///     channel.write(http::Request{.head = {.target = "/", .headers = {{"Host", "example.com"}}}});
///
/// It takes a whole `Request`, or a `RequestHead`, `Bytes` or `FileRegion`s, and an `End`. It reads
/// each response as a `ResponseHead`, `Bytes` and an `End`, in the order of the requests. An
/// interim one is the user event `InterimResponse`.
///
/// It adds the framing and closes when either side asks. Bad input is raised and closes the
/// channel. So does an end of the connection while a response is due: as `Errc::end_of_stream` if
/// none of it has come, and else as `Errc::truncated_frame`. After the `End` of a 101, or of a 2xx
/// to CONNECT, it removes itself, and the next handler gets the bytes. Loop-only. Its pipeline owns
/// it.
class ClientCodec final : public Codec<Request, RequestHead, Bytes, FileRegion, End> {
 public:
  using Emits = Types<ResponseHead, Bytes, End>;  ///< The parts of each response.
  using Options = ClientCodecOptions;             ///< Its options.

  /// Throws `Errc::invalid_option`.
  explicit ClientCodec(const ClientCodecOptions& options = {});

  /// Whether all requests are written and answered, no byte has come beyond the responses, and the
  /// connection can take another. It is already so during the last `End`.
  [[nodiscard]] bool is_reusable() const noexcept;

  void finish_output(Context& ctx) override;

  void write(Context& ctx, Request request, Completion&& done) override;
  void write(Context& ctx, RequestHead head, Completion&& done) override;
  void write(Context& ctx, Bytes piece, Completion&& done) override;
  void write(Context& ctx, FileRegion piece, Completion&& done) override;
  void write(Context& ctx, End end, Completion&& done) override;

 private:
  /// What reading a response needs to know of its request.
  struct Sent {
    bool is_head;
    bool is_connect;
    bool may_upgrade;
    bool closes;
  };

  void decode(Context& ctx, Bytes& input) override;
  void decode_last(Context& ctx, Bytes& input) override;
  void decode_head(Context& ctx, Bytes& input);
  void decode_body(Context& ctx, Bytes& input);
  void fail(Context& ctx, const Error& error);

  void require_room(const Context& ctx) const;
  void send(Context& ctx, const RequestHead& head, Request* whole, Completion& done);
  template <class Piece>
  void write_piece(Context& ctx, Piece piece, Completion& done);
  void require_body(const Context& ctx) const;

  detail::Reader reader_;
  detail::Writer writer_;
  /// Those whose response has not ended, the oldest first.
  std::vector<Sent> sent_;
  std::size_t max_pipelined_;
  std::size_t max_interim_;
  std::size_t interim_count_ = 0;
  /// No request may follow.
  bool closes_ = false;
  bool has_excess_ = false;
  bool switches_ = false;
  bool finished_ = false;
};

}  // namespace seine::http
