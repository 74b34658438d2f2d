// How a simulated connection opens, times out and ends.

#include <algorithm>

#include "testing/simulation/network.hpp"
#include "testing/simulation/tcp_socket.hpp"

namespace seine::detail::simulation {
namespace {

using namespace std::chrono_literals;

// Linux's defaults; see tcp(7).
constexpr int max_backlog = 4096;
constexpr Duration first_syn_retry = 1s;
constexpr Duration first_retry = 200ms;
constexpr Duration longest_retry = 120s;
constexpr Duration syn_patience = 127s;
constexpr Duration patience = 924s;
constexpr Duration orphan_patience = 60s;
constexpr std::chrono::seconds keep_alive_idle = 2h;
constexpr std::chrono::seconds keep_alive_interval = 75s;
constexpr int keep_alive_probes = 9;

}  // namespace

TcpSocket::TcpSocket(Kernel& owner, Address::Family socket_family)
    : KernelSocket(owner, io::SocketType::stream, socket_family),
      retry_(*network.agenda, [this] { self()->send_again(); }),
      silence_(*network.agenda, [this] { self()->check_silence(); }) {}

std::shared_ptr<TcpSocket> TcpSocket::self() {
  return std::static_pointer_cast<TcpSocket>(shared_from_this());
}

void TcpSocket::listen(std::optional<int> backlog) {
  backlog_ = static_cast<std::size_t>(std::clamp(backlog.value_or(max_backlog), 0, max_backlog));
  if (state_ != State::fresh) return;
  state_ = State::listening;
  record("listens");
}

std::shared_ptr<TcpSocket> TcpSocket::accept() {
  if (waiting_.empty()) return nullptr;
  std::shared_ptr<TcpSocket> child = std::move(waiting_.front());
  waiting_.pop_front();
  child->is_held = true;
  child->record("accepts");
  return child;
}

Result<void> TcpSocket::connect(const Address& peer) {
  if (state_ != State::fresh) return failure(std::errc::network_down);
  if (Result<void> aimed = aim_at(peer); !aimed) return aimed;
  state_ = State::connecting;
  record("connects");
  transmit({.kind = Segment::Kind::syn});
  review_timers();
  return {};
}

/// Gives the other end, which is made for the first SYN that a listener has room for.
std::shared_ptr<TcpSocket> TcpSocket::answer_syn(Kernel& there) {
  std::vector<KernelSocket*> listeners = there.bound_to(io::SocketType::stream, remote);
  std::erase_if(listeners, [](auto* one) { return !static_cast<TcpSocket*>(one)->is_listening(); });
  if (listeners.empty() || network.random.chance(network.faults.refusals)) {
    answer_with_reset(there);
    return nullptr;
  }
  auto& listener = static_cast<TcpSocket&>(*choose_taker(listeners, local));
  if (listener.waiting_.size() > listener.backlog_) {
    listener.record("drops a connection: its backlog is full");
    return nullptr;
  }
  std::shared_ptr<TcpSocket> child = there.open<TcpSocket>(listener.family);
  child->options = listener.options;
  child->local = remote;
  child->remote = local;
  child->state_ = State::accepting;
  child->listener_ = listener.self();
  child->peer_ = self();
  peer_ = child;
  return child;
}

void TcpSocket::finish_accepting() {
  const std::shared_ptr<TcpSocket> listener = listener_.lock();
  if (!listener || !listener->is_listening()) return abort();
  state_ = State::connected;
  retries_ = 0;
  listener->waiting_.push_back(self());
  listener->notify();
}

void TcpSocket::take_reset() {
  if (state_ == State::connecting) return end(make_error_code(std::errc::connection_refused));
  if (state_ != State::connected && state_ != State::accepting) return;
  end(make_error_code(input_ended_ ? std::errc::broken_pipe : std::errc::connection_reset));
}

void TcpSocket::abort() {
  if (state_ == State::connected || state_ == State::accepting) {
    record("sends a reset");
    transmit({.kind = Segment::Kind::reset});
  }
  end({});
}

void TcpSocket::end(std::error_code error) {
  if (error) record("fails: " + Error(error).message());
  error_ = error;
  forget();
  if (!is_held) return kernel.remove(*this);
  notify();
}

void TcpSocket::forget() noexcept {
  state_ = State::closed;
  unsent_.clear();
  in_flight_.clear();
  retry_.cancel();
  silence_.cancel();
}

void TcpSocket::close() {
  is_held = false;
  is_orphan_ = true;
  on_change = {};
  if (state_ != State::closed || error_) record("closes");
  for (const std::shared_ptr<TcpSocket>& child : std::exchange(waiting_, {})) child->abort();
  if (state_ != State::connected || options.reset_on_close || !unread_.empty()) return abort();
  output_shut_ = true;
  last_heard_ = network.agenda->now();
  send_more();
}

bool TcpSocket::awaits_answer() const noexcept {
  return state_ != State::connected || !in_flight_.empty() || !unsent_.empty();
}

bool TcpSocket::has_user_timeout() const noexcept {
  return options.user_timeout.value_or(0ms) > 0ms;
}

TimePoint TcpSocket::gives_up_at() const noexcept {
  if (!unanswered_since_) return TimePoint::max();
  if (has_user_timeout()) return *unanswered_since_ + *options.user_timeout;
  return *unanswered_since_ + (state_ == State::connected ? patience : syn_patience);
}

void TcpSocket::review_timers() {
  if (state_ == State::fresh || state_ == State::listening || state_ == State::closed) return;
  const TimePoint now = network.agenda->now();
  if (awaits_answer()) {
    silence_.cancel();
    if (retry_.is_set()) return;
    const Duration first = state_ == State::connected ? first_retry : first_syn_retry;
    const Duration delay =
        std::min<Duration>(first * (1 << std::min(retries_, 10U)), longest_retry);
    // The segments may have to queue for the link, and their answers still have to come back.
    const TimePoint expected = std::max(now, last_arrival_) + network.round_trip();
    return retry_.set(std::min<TimePoint>(expected + delay, gives_up_at()));
  }
  retry_.cancel();
  if (is_orphan_ && input_ended_) return end({});
  if (is_orphan_) return silence_.set(last_heard_ + orphan_patience);
  if (!options.keep_alive) return silence_.cancel();
  silence_.set(last_heard_ + options.keep_alive_idle.value_or(keep_alive_idle) +
               keep_alive_probes_ * options.keep_alive_interval.value_or(keep_alive_interval));
}

void TcpSocket::send_again() {
  if (network.agenda->now() >= gives_up_at()) return end(make_error_code(std::errc::timed_out));
  ++retries_;
  if (state_ != State::connected) {
    record("repeats its handshake");
    transmit({.kind = is_connecting() ? Segment::Kind::syn : Segment::Kind::syn_ack});
  } else if (in_flight_.empty()) {
    transmit({.kind = Segment::Kind::probe});
  } else {
    record("sends again", sent_ - acknowledged_);
    for (const Segment& segment : in_flight_) transmit(segment);
  }
  review_timers();
}

void TcpSocket::check_silence() {
  if (is_orphan_) return end({});
  const bool gives_up =
      has_user_timeout()
          ? keep_alive_probes_ > 0 && network.agenda->now() - last_heard_ >= *options.user_timeout
          : keep_alive_probes_ == options.keep_alive_probes.value_or(keep_alive_probes);
  if (gives_up) return end(make_error_code(std::errc::timed_out));
  ++keep_alive_probes_;
  transmit({.kind = Segment::Kind::probe});
  review_timers();
}

}  // namespace seine::detail::simulation
