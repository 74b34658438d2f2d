#include <algorithm>
#include <string>
#include <vector>

#include "failure.hpp"
#include "http.hpp"
#include "protocol.hpp"

namespace load {
namespace {

/// `GET /files/bulk`, whose byte i is i % 251. The body is checked as it comes, and not kept.
class Bulk final : public Protocol {
 public:
  explicit Bulk(const Options& options)
      : size_(options.size),
        depth_(options.depth),
        requests_(get_requests("/files/bulk", "*/*", options.depth)),
        states_(options.connections) {
    for (std::size_t i = 0; i < period + window; ++i) pattern_ += static_cast<char>(i % period);
  }

  [[nodiscard]] std::size_t reply_size() const override { return depth_ * (size_ + 256); }

  std::string_view next_batch(Connection& connection) override {
    states_[connection.id].responses_due = depth_;
    return requests_;
  }

  bool verify(Connection& connection, std::string_view data) override {
    State& state = states_[connection.id];
    while (!data.empty()) {
      if (state.responses_due == 0) fail("surplus HTTP data");
      if (state.body_due == 0) {
        verify_head(state, data);
      } else {
        verify_body(state, data);
      }
    }
    return state.responses_due == 0;
  }

 private:
  static constexpr std::size_t period = 251;
  /// The most that is compared at once. A copy of the whole file would not stay in the cache.
  static constexpr std::size_t window = 16 << 10;

  struct State {
    std::size_t responses_due = 0;
    std::size_t body_due = 0;
    HeadReader head;
  };

  // Each takes what it has verified off `data`.

  void verify_head(State& state, std::string_view& data) const {
    const auto head = state.head.read(data, "200");
    if (!head) return;
    head->require_length(size_);
    state.body_due = size_;
  }

  void verify_body(State& state, std::string_view& data) const {
    const std::size_t offset = size_ - state.body_due;
    const std::string_view piece = data.substr(0, std::min(state.body_due, window));
    if (!std::string_view(pattern_).substr(offset % period).starts_with(piece)) {
      fail("wrong HTTP body, at or after byte " + std::to_string(offset));
    }
    data.remove_prefix(piece.size());
    state.body_due -= piece.size();
    if (state.body_due == 0) --state.responses_due;
  }

  std::size_t size_;
  std::size_t depth_;
  std::string requests_;
  std::string pattern_;
  std::vector<State> states_;
};

}  // namespace

std::unique_ptr<Protocol> make_bulk(const Options& options) {
  return std::make_unique<Bulk>(options);
}

}  // namespace load
