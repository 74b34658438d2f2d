#include "seine/handler/connection_limit.hpp"

#include <deque>
#include <map>
#include <mutex>

#include "base/report.hpp"
#include "seine/handler/subnet.hpp"

namespace seine {

struct ConnectionLimit::State {
  explicit State(const ConnectionLimitOptions& limits) : options(limits) {}

  const ConnectionLimitOptions options;
  std::mutex mutex;
  std::size_t connections = 0;
  std::uint64_t refused = 0;
  /// A tree, since peers choose the keys.
  std::map<Subnet, std::size_t> clients;
  /// At most one for each listener, oldest first.
  std::deque<Slot*> queue;
};

/// One connection's place under the limit, or in the queue for one. It goes with its connection.
class ConnectionLimit::Slot {
 public:
  explicit Slot(std::shared_ptr<State> state) noexcept : state_(std::move(state)) {}
  Slot(const Slot&) = delete;
  Slot& operator=(const Slot&) = delete;
  ~Slot();

  /// Says whether it has to wait, or names the option that refuses it.
  Result<bool> enter(const Address& peer, bool may_wait);

  /// Keeps `pause` until it has a place.
  void wait_under(ReadPause pause) {
    const std::scoped_lock lock(state_->mutex);
    if (stage_ == Stage::queued) pause_ = std::move(pause);
  }

 private:
  enum class Stage { outside, queued, counted };

  // The state's mutex guards all but the first.
  std::shared_ptr<State> state_;
  std::optional<Subnet> client_;
  Stage stage_ = Stage::outside;
  ReadPause pause_;
};

Result<bool> ConnectionLimit::Slot::enter(const Address& peer, bool may_wait) {
  State& state = *state_;
  const ConnectionLimitOptions& options = state.options;
  const auto refuse = [&state](const std::string& option, std::size_t limit) {
    ++state.refused;
    return failure({Errc::rejected, "option " + option + " is " + std::to_string(limit)});
  };
  std::optional<Subnet> client;
  if (peer.is_ip() && options.max_per_client != SIZE_MAX) {
    client.emplace(peer, 32, options.ipv6_prefix);
  }

  const std::scoped_lock lock(state.mutex);
  if (const auto found = client ? state.clients.find(*client) : state.clients.end();
      found != state.clients.end() && found->second >= options.max_per_client) {
    return refuse("max_per_client", options.max_per_client);
  }
  const bool is_full = state.connections >= options.max_connections;
  if (is_full && (options.when_full == WhenFull::refuse || !may_wait)) {
    return refuse("max_connections", options.max_connections);
  }
  if (client) ++state.clients[*client];
  client_ = client;
  if (is_full) {
    state.queue.push_back(this);
  } else {
    ++state.connections;
  }
  stage_ = is_full ? Stage::queued : Stage::counted;
  return is_full;
}

ConnectionLimit::Slot::~Slot() {
  State& state = *state_;
  ReadPause ended;  // Outlives the lock.
  const std::scoped_lock lock(state.mutex);
  if (client_) {
    const auto found = state.clients.find(*client_);
    if (--found->second == 0) state.clients.erase(found);
  }
  if (stage_ != Stage::counted) {
    std::erase(state.queue, this);
  } else if (state.queue.empty()) {
    --state.connections;
  } else {
    // Handed over, so that a busier listener cannot take the place first.
    Slot& next = *state.queue.front();
    state.queue.pop_front();
    next.stage_ = Stage::counted;
    ended = std::move(next.pause_);
  }
}

ConnectionLimit::ConnectionLimit(const ConnectionLimitOptions& options)
    : state_(std::make_shared<State>(options)) {
  const auto require = [](bool valid, const char* text) {
    if (!valid) Error(Errc::invalid_option, text).raise();
  };
  require(options.max_connections > 0, "option max_connections must be at least 1");
  require(options.max_per_client > 0, "option max_per_client must be at least 1");
  require(options.ipv6_prefix <= 128, "option ipv6_prefix must be at most 128");
}

std::size_t ConnectionLimit::connections() const {
  const std::scoped_lock lock(state_->mutex);
  return state_->connections;
}

std::uint64_t ConnectionLimit::refused() const {
  const std::scoped_lock lock(state_->mutex);
  return state_->refused;
}

void ConnectionLimitHandler::channel_read(Context& ctx, IncomingConnection connection) {
  // A handler before this one may pass on what it held before it passes on the end of the pause.
  if (!ctx.is_reading_paused()) pass_waiting(ctx);
  const auto slot = std::make_shared<ConnectionLimit::Slot>(limit_.state_);
  const Result<bool> waits = slot->enter(connection.remote_address, /*may_wait=*/!waiting_);
  if (!waits) {
    return detail::log_limited(LogLevel::warning, "refused a connection from " +
                                                      connection.remote_address.to_string() + ": " +
                                                      waits.error().message());
  }
  connection.attachments.push_back(slot);
  if (!*waits) return ctx.fire_channel_read(std::move(connection));
  waiting_ = std::move(connection);
  slot->wait_under(ctx.pause_reading());
}

void ConnectionLimitHandler::channel_reading_resumed(Context& ctx) {
  if (!ctx.is_reading_paused()) pass_waiting(ctx);
  ctx.fire_channel_reading_resumed();
}

void ConnectionLimitHandler::handler_removed(Context& ctx) {
  if (ctx.is_closing()) return waiting_.reset();
  // Without its slot, whose pause would otherwise last.
  if (waiting_) waiting_->attachments.pop_back();
  pass_waiting(ctx);
}

void ConnectionLimitHandler::pass_waiting(Context& ctx) {
  if (waiting_) ctx.fire_channel_read(std::move(*std::exchange(waiting_, std::nullopt)));
}

}  // namespace seine
