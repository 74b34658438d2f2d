// The gRPC service echo.Echo. `Unary` sends back its one message, and `Stream` each as it comes.
// It never looks inside a message, so it needs no protobuf.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include <seine/http2/server.hpp>
#include <seine/seine.hpp>

#include "support/serve.hpp"

namespace {

namespace http = seine::http;
using seine::Bytes;
using seine::Context;

enum class Status : std::uint8_t {
  ok = 0,
  resource_exhausted = 8,
  unimplemented = 12,
  internal = 13
};

/// A message follows a flag for compression and a 4-byte length. The echo keeps both.
constexpr seine::LengthFieldOptions framing{.max_length = 4 << 20, .offset = 1, .strip = 0};

/// A call may rest and go on for any time. PINGs still find a peer that has gone.
constexpr seine::http2::ServerOptions options{
    .http = {.limits = {.max_body_size = UINT64_MAX}, .body_timeout = {}}};

bool is_grpc(std::string_view type) {
  return seine::equals_ignoring_case(type.substr(0, type.find_first_of("+;")), "application/grpc");
}

class Call : public seine::InboundHandler<http::RequestHead, Bytes, http::End> {
 public:
  void channel_read(Context& ctx, http::RequestHead head) override {
    if (!is_grpc(head.headers.get("content-type").value_or(""))) {
      return ctx.write(http::status_response(415));
    }
    if (head.method != "POST") {
      return ctx.write(http::Response{.head = {.status = 405, .headers = {{"Allow", "POST"}}}});
    }
    ctx.write(http::ResponseHead{
        .headers = {{"Content-Type", "application/grpc"}, {"grpc-accept-encoding", "identity"}}});
    state_ = State::reading;
    names_encoding_ = head.headers.get("grpc-encoding").value_or("identity") != "identity";
    is_unary_ = head.target == "/echo.Echo/Unary";
    if (!is_unary_ && head.target != "/echo.Echo/Stream") {
      finish(ctx, Status::unimplemented, "unknown method");
    }
  }

  // The stream stops reading from a peer that does not take its echo.
  void channel_read(Context& ctx, Bytes message) override {
    if (state_ == State::answered) return;
    if (state_ == State::ending) return finish(ctx, Status::internal, "truncated message");
    const auto flag = message.peek<std::uint8_t>();
    if (flag == 1 && names_encoding_) {
      finish(ctx, Status::unimplemented, "compression is not supported");
    } else if (flag != 0) {
      finish(ctx, Status::internal, "bad compression flag");
    } else if (!is_unary_) {
      ctx.write(std::move(message));
    } else if (request_) {
      finish(ctx, Status::unimplemented, "more than one message");
    } else {
      request_ = std::move(message);
    }
  }

  void channel_read(Context& ctx, http::End /*end*/) override {
    if (state_ == State::answered) return;
    // A decoder that is removed passes on the part of a message that it holds.
    state_ = State::ending;
    ctx.pipeline().remove<seine::LengthFieldDecoder>();
    if (state_ == State::answered) return;
    if (is_unary_ && !request_) return finish(ctx, Status::unimplemented, "no message");
    if (request_) ctx.write(std::move(*request_));
    finish(ctx, Status::ok);
  }

  void exception_caught(Context& ctx, const seine::Error& error) override {
    if (error.code() == seine::Errc::frame_too_long) {
      finish(ctx, Status::resource_exhausted, "message larger than 4 MiB");
    } else if (error.code() != seine::Errc::truncated_frame) {
      // That one comes only once the call has been cancelled or refused.
      ctx.fire_exception_caught(error);
    }
  }

 private:
  enum class State : std::uint8_t { reading, ending, answered };

  void finish(Context& ctx, Status status, std::string_view details = {}) {
    if (std::exchange(state_, State::answered) == State::answered) return;
    http::End end{.trailers = {{"grpc-status", std::to_string(static_cast<int>(status))}}};
    if (!details.empty()) end.trailers.add("grpc-message", details);
    ctx.write(std::move(end));
    // This tells a client that is still sending to stop.
    ctx.close();
  }

  State state_ = State::answered;
  bool is_unary_ = false;
  bool names_encoding_ = false;
  std::optional<Bytes> request_;
};

void add_call(seine::Pipeline& stream) {
  stream.add_last<seine::LengthFieldDecoder>(framing);
  stream.add_last<Call>();
}

}  // namespace

int main(int argc, char** argv) {
  return examples::serve(
      argc, argv, "Serves the gRPC methods /echo.Echo/Unary and /echo.Echo/Stream, in clear text.",
      [](seine::Pipeline& p) { p.add_last<seine::http2::ServerHandler>(add_call, options); });
}
