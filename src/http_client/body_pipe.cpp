#include "seine/http_client/body_pipe.hpp"

#include <string>

#include "call.hpp"
#include "pipe_state.hpp"
#include "seine/http/rules.hpp"

namespace seine::http {
namespace detail {
namespace {

constexpr std::size_t max_unsent = std::size_t{64} << 10;

}  // namespace

void PipeState::require_open(const char* call) const {
  const char* const fault = !source_.loop().in_event_loop() ? " was called off its channel's loop"
                            : trailers_                     ? " was called after end"
                                                            : nullptr;
  if (fault) Error(Errc::illegal_state, std::string("BodyPipe::") + call + fault).raise();
}

void PipeState::write(Bytes piece) {
  require_open("write");
  if (is_closed_ || piece.empty()) return;
  const std::size_t size = piece.size();
  waiting_.append(std::move(piece));
  unsent_ += size;
  if (const std::shared_ptr<Call> call = call_.lock()) call->on_pipe_input();
  if (unsent_ > max_unsent && !pause_ && !is_closed_) pause_ = source_.pause_reading();
}

void PipeState::end(Headers trailers) {
  require_open("end");
  check_trailers(trailers);
  trailers_ = std::move(trailers);
  if (const std::shared_ptr<Call> call = call_.lock()) call->on_pipe_input();
}

void PipeState::abandon() noexcept {
  if (trailers_) return;
  if (const std::shared_ptr<Call> call = call_.lock()) {
    call->fail(
        explained(Errc::abandoned, [] { return "the BodyPipe was dropped before its end"; }));
  }
}

Result<void> PipeState::join(const std::shared_ptr<Call>& call, const EventLoop& loop) {
  if (source_.loop() != loop || !loop.in_event_loop()) {
    return failure(
        {Errc::illegal_state,
         "a BodyPipe must be sent on its channel's loop, by a client that has that loop"});
  }
  if (std::exchange(is_joined_, true) || is_closed_) {
    return failure({Errc::illegal_state, "a BodyPipe can be the body of only one request"});
  }
  call_ = call;
  return {};
}

void PipeState::note_sent(std::size_t size) noexcept {
  unsent_ -= size;
  if (unsent_ <= max_unsent / 2) pause_.reset();
}

void PipeState::close() noexcept {
  is_closed_ = true;
  call_.reset();
  waiting_ = {};
  pause_.reset();
}

void PipeState::close_if_unused() noexcept {
  if (source_.loop().in_event_loop() && !is_joined_) close();
}

}  // namespace detail

struct BodyPipe::Handle {
  explicit Handle(const Channel& source) : state(std::make_shared<detail::PipeState>(source)) {}
  Handle(const Handle&) = delete;
  Handle& operator=(const Handle&) = delete;
  ~Handle() { state->abandon(); }

  std::shared_ptr<detail::PipeState> state;
};

BodyPipe::BodyPipe(const Channel& source) : handle_(std::make_shared<Handle>(source)) {}

// Each takes its own reference, since a listener of the request may drop this handle.

void BodyPipe::write(Bytes piece) const { std::shared_ptr(state())->write(std::move(piece)); }

void BodyPipe::end(Headers trailers) const { std::shared_ptr(state())->end(std::move(trailers)); }

const std::shared_ptr<detail::PipeState>& BodyPipe::state() const noexcept {
  return handle_->state;
}

}  // namespace seine::http
