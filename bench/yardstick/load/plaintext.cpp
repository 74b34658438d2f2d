#include <string>
#include <vector>

#include "failure.hpp"
#include "http.hpp"
#include "protocol.hpp"

namespace load {
namespace {

/// Pipelined `GET /plaintext`.
class Plaintext final : public Protocol {
 public:
  explicit Plaintext(const Options& options)
      : depth_(options.depth),
        requests_(get_requests("/plaintext", "text/plain", options.depth)),
        states_(options.connections) {}

  [[nodiscard]] std::size_t reply_size() const override { return depth_ * 256; }

  std::string_view next_batch(Connection& connection) override {
    states_[connection.id].responses_due = depth_;
    return requests_;
  }

  bool verify(Connection& connection, std::string_view data) override {
    State& state = states_[connection.id];
    if (!state.partial.empty()) data = state.partial.append(data);
    while (!data.empty()) {
      if (state.responses_due == 0) fail("surplus HTTP data");
      const std::size_t size = verify_first(data);
      if (size == 0) {
        state.partial = std::string(data);
        return false;
      }
      data.remove_prefix(size);
      --state.responses_due;
    }
    state.partial.clear();
    return state.responses_due == 0;
  }

 private:
  static constexpr std::string_view body = "Hello, World!";

  struct State {
    std::size_t responses_due = 0;
    std::string partial;
  };

  /// Gives the size of the first response, or 0 if it is incomplete.
  std::size_t verify_first(std::string_view data) {
    // Responses differ only when the date does, so hardly any has to be parsed.
    if (!last_good_.empty() && data.starts_with(last_good_)) return last_good_.size();
    return parse_first(data);
  }

  std::size_t parse_first(std::string_view data) {
    const auto head = ResponseHead::parse(data, "200");
    if (!head) return 0;
    head->require_length(body.size());
    head->require("content-type", "text/plain");
    head->require("date");
    const std::size_t size = head->size() + body.size();
    if (data.size() < size) return 0;
    if (!data.substr(head->size()).starts_with(body)) fail("wrong HTTP body");
    last_good_ = data.substr(0, size);
    return size;
  }

  std::size_t depth_;
  std::string requests_;
  std::string last_good_;
  std::vector<State> states_;
};

}  // namespace

std::unique_ptr<Protocol> make_plaintext(const Options& options) {
  return std::make_unique<Plaintext>(options);
}

}  // namespace load
