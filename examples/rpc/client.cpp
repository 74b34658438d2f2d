#include "rpc/client.hpp"

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <variant>

namespace examples::rpc {
namespace {

using seine::Bytes;
using seine::Errc;
using seine::Error;
using seine::failure;
using seine::Result;
using seine::Task;

using Id = std::uint64_t;
using Peer = seine::Stream<std::variant<Bytes, seine::IdleEvent>, Bytes>;

constexpr Id ping_id = 0;

Bytes frame_of(Id id, const Bytes& body) {
  return seine::Buffer(sizeof id + body.size()).write<Id>(id).write(body).freeze();
}

ClientOptions validated(const ClientOptions& options) {
  if (options.max_calls == 0) {
    Error(Errc::invalid_option, "option max_calls must be at least 1").raise();
  }
  if (options.heartbeat <= seine::Duration::zero()) {
    Error(Errc::invalid_option, "option heartbeat must be above zero").raise();
  }
  return options;
}

}  // namespace

/// Where calls and connections meet. A call is in `calls_` for just as long as its caller waits, so
/// an id that is not there is neither sent nor answered.
class Client::Exchange {
 public:
  Exchange(seine::EventLoop loop, const ClientOptions& options)
      : loop_(std::move(loop)), options_(options), unsent_(options.max_calls) {}

  static Task<Result<Bytes>> call(std::shared_ptr<Exchange> self, Bytes request,
                                  seine::Duration timeout) {
    const Result<void> admitted = self->admit(request);
    if (!admitted) co_return failure(admitted.error());
    Call call(*self, std::move(request));
    Result<Bytes> reply = co_await seine::with_deadline(timeout, self->reply_to(call));
    if (reply || reply.error() != Errc::deadline_passed) co_return reply;

    const std::string within = " within " + seine::describe(timeout);
    if (call.sent_on) co_return failure({Errc::deadline_passed, "no reply" + within});
    co_return failure({Errc::not_connected, "not sent" + within + ": " + self->obstacle_});
  }

  /// Runs for as long as one connection lasts.
  Task<Result<void>> converse(Peer peer) {
    obstacle_ = "the server is not reading";
    seine::TaskGroup sender;
    sender.spawn(&Exchange::send_requests, this, std::ref(peer));
    const Error end = co_await receive_replies(peer);

    const std::string reason = "the connection was lost before the reply: " + end.message();
    for (const auto& [id, call] : calls_) {
      if (call->sent_on != peer.channel()) continue;
      call->reply.try_set(failure({Errc::closed_channel, reason}));
    }
    // Failing closes a channel that is still open, and logs why.
    if (peer.has_ended()) co_return {};
    co_return failure(end);
  }

  void note_obstacle(const Error& error) { obstacle_ = error.message(); }

  void close() {
    is_closed_ = true;
    unsent_.close();
    for (const auto& [id, call] : calls_) call->reply.try_set(failure(closed()));
  }

 private:
  struct Call {
    Call(Exchange& owner, Bytes body)
        : exchange(owner), id(++owner.last_id_), request(std::move(body)), reply(owner.loop_) {
      exchange.calls_.emplace(id, this);
    }
    Call(const Call&) = delete;
    Call& operator=(const Call&) = delete;
    ~Call() { exchange.calls_.erase(id); }

    Exchange& exchange;
    const Id id;
    Bytes request;
    seine::Promise<Bytes> reply;
    std::optional<seine::Channel> sent_on;
  };

  static Error closed() { return {Errc::closed_channel, "the client was destroyed"}; }

  [[nodiscard]] Result<void> admit(const Bytes& request) const {
    if (!loop_.in_event_loop()) {
      Error(Errc::illegal_state, "rpc::Client::call must be awaited on the client's loop").raise();
    }
    if (is_closed_) return failure(closed());
    if (request.size() > max_body_size) {
      return failure({Errc::frame_too_long,
                      "the request is longer than " + std::to_string(max_body_size) + " bytes"});
    }
    if (calls_.size() >= options_.max_calls) {
      return failure({Errc::rejected, "too many calls are under way: option max_calls is " +
                                          std::to_string(options_.max_calls)});
    }
    return {};
  }

  Task<Result<Bytes>> reply_to(Call& call) {
    const Result<void> queued = co_await unsent_.push(call.id);
    if (!queued && !is_closed_) co_return failure(queued.error());
    co_return co_await call.reply.future();
  }

  /// The call with that id, unless it has ended.
  [[nodiscard]] Call* find(Id id) const {
    const auto found = calls_.find(id);
    return found == calls_.end() || found->second->reply.is_done() ? nullptr : found->second;
  }

  /// The only writer of requests, so a server that does not read holds up one of them at most.
  Task<> send_requests(Peer& peer) {
    while (const Result<Id> id = co_await unsent_.pop()) {
      Call* const call = find(*id);
      if (!call) continue;
      call->sent_on = peer.channel();
      const Result<void> written = co_await peer.write(frame_of(*id, call->request));
      if (!written) break;
    }
  }

  /// Gives the reason that no more will come.
  Task<Error> receive_replies(Peer& peer) {
    for (;;) {
      auto input = co_await peer.read();
      if (!input) co_return input.error();
      if (Bytes* const frame = std::get_if<Bytes>(&*input)) {
        if (frame->size() < sizeof(Id)) co_return Error(Errc::malformed_input, "a frame has no id");
        Call* const call = find(frame->read<Id>());
        if (call && call->sent_on == peer.channel()) call->reply.set(std::move(*frame));
      } else if (std::get<seine::IdleEvent>(*input).is_first) {
        // Through the channel, since a dead server would keep the stream's write waiting.
        peer.channel().write(frame_of(ping_id, {}));
      } else {
        co_return Error(Errc::read_timeout, "the server has not answered a ping within " +
                                                seine::describe(options_.heartbeat));
      }
    }
  }

  const seine::EventLoop loop_;
  const ClientOptions options_;
  std::map<Id, Call*> calls_;
  seine::Queue<Id> unsent_;
  Id last_id_ = ping_id;
  /// Why a call may have to wait before it is sent.
  std::string obstacle_ = "still connecting";
  bool is_closed_ = false;
};

Client::Client(const seine::EventLoop& loop, const seine::Endpoint& server,
               const ClientOptions& options)
    : exchange_(std::make_shared<Exchange>(loop, validated(options))),
      reconnector_(loop,
                   seine::Bootstrap{}.handler([exchange = exchange_, options](seine::Pipeline& p) {
                     // Ahead of the decoder, where a part of a long reply is a sign of life too.
                     p.add_last<seine::IdleStateHandler>(
                         seine::IdleStateOptions{.reader_idle = options.heartbeat});
                     p.add_last<seine::LengthFieldDecoder>();
                     p.add_last<seine::LengthFieldEncoder>();
                     seine::serve(p, &Exchange::converse, exchange);
                   }),
                   server,
                   {.backoff = options.backoff,
                    .connect_timeout = options.heartbeat,
                    .on_failure = [exchange = exchange_](const seine::ReconnectFailure& failed) {
                      exchange->note_obstacle(failed.error);
                    }}) {}

Client::~Client() { exchange_->close(); }

Task<Result<Bytes>> Client::call(Bytes request, seine::Duration timeout) const {
  return Exchange::call(exchange_, std::move(request), timeout);
}

}  // namespace examples::rpc
