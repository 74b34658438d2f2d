#include "peer_guard.hpp"

namespace seine::http2::detail {
namespace {

[[noreturn]] void refuse(std::string_view what, std::string_view option, std::size_t limit) {
  throw Fault{.code = ErrorCode::enhance_your_calm,
              .error = {Errc::rejected, with_option(what, option, limit)}};
}

}  // namespace

Budget::Budget(std::size_t size, Duration period) noexcept
    : size_(static_cast<double>(size)),
      per_nanosecond_(size_ / static_cast<double>(period.count())) {}

bool Budget::spend(TimePoint now) noexcept {
  earn(static_cast<double>((now - std::exchange(last_spent_, now)).count()) * per_nanosecond_);
  return ++spent_ <= size_;
}

PeerGuard::PeerGuard(const ConnectionOptions& options, const EventLoop& loop) noexcept
    : options_(options),
      loop_(loop),
      resets_(options.max_resets, options.budget_period),
      empty_frames_(options.max_empty_frames, options.budget_period) {}

void PeerGuard::count_reset() {
  if (resets_.spend(loop_.now())) return;
  refuse("too many streams were reset", "max_resets", options_.max_resets);
}

void PeerGuard::count_empty_frame() {
  if (empty_frames_.spend(loop_.now())) return;
  refuse("too many frames carried nothing", "max_empty_frames", options_.max_empty_frames);
}

void PeerGuard::count_reply() {
  if (++queued_replies_ <= options_.max_queued_replies) return;
  refuse("too many replies wait to be sent", "max_queued_replies", options_.max_queued_replies);
}

bool StreamHistory::begin(std::int32_t id) noexcept {
  if (id % 2 == 0 || id <= last_begun_) return false;
  if (id - 2 > last_begun_) {
    before_gap_ = last_begun_;
    after_gap_ = id;
  }
  dismiss(std::exchange(unaccepted_, id));
  last_begun_ = id;
  return true;
}

StreamHistory::Past StreamHistory::past_of(std::int32_t id) const noexcept {
  if (id % 2 == 0 || id > last_begun_ || id == unaccepted_) return Past::unknown;
  if (id > before_gap_ && id < after_gap_) return Past::skipped;
  return id <= last_dismissed_ ? Past::unknown : Past::closed;
}

}  // namespace seine::http2::detail
