#include "sealer.hpp"

#include <algorithm>
#include <utility>

namespace seine::tls::detail {

Result<void> Sealer::add(Bytes data, Completion&& done) {
  if (done) {
    if (last_) earlier_.push_back(std::move(last_));
    last_ = std::move(done);
  }
  if (const std::size_t total = rest_.size() + data.size(); total >= record_size) {
    engine_.reserve_output(total);
  }
  if (!rest_.empty()) {
    const std::size_t count = std::min(data.size(), record_size - rest_.size());
    rest_ = Buffer(std::move(rest_), count).write(data.span().first(count)).freeze();
    data.skip(count);
    if (rest_.size() < record_size) return {};
    if (Result<void> sealed = seal(); !sealed) return sealed;
  }
  if (const std::size_t whole = data.size() - data.size() % record_size; whole > 0) {
    if (Result<void> written = engine_.write(data.span().first(whole)); !written) return written;
    data.skip(whole);
  }
  if (!data.empty()) rest_ = std::move(data);
  return {};
}

Result<void> Sealer::seal() {
  if (rest_.empty()) return {};
  const Bytes plain = std::exchange(rest_, {});
  engine_.reserve_output(plain.size());
  return engine_.write(plain.span());
}

Completion Sealer::take_completion() {
  if (!rest_.empty()) return {};
  if (!earlier_.empty()) {
    last_.tap([earlier = std::exchange(earlier_, {})](const Result<void>& outcome) mutable {
      for (Completion& done : earlier) done.finish(outcome);
    });
  }
  return std::move(last_);
}

Completion Sealer::discard() {
  rest_ = {};
  return take_completion();
}

}  // namespace seine::tls::detail
