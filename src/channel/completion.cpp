#include "seine/channel/completion.hpp"

#include <mutex>

#include "base/report.hpp"

namespace seine {
namespace {

/// The completion that the parts of a split one share. It runs when the last part lets go.
struct Whole {
  ~Whole() { completion.finish(outcome); }

  Completion completion;
  std::mutex mutex;
  Result<void> outcome;
};

struct Part final : detail::CompletionNode {
  Part(std::shared_ptr<Whole> shared, bool is_observed) noexcept : whole(std::move(shared)) {
    observed = is_observed;
  }

  void run(const Result<void>& outcome) override {
    const std::scoped_lock lock(whole->mutex);
    if (whole->outcome) whole->outcome = outcome;
  }

  std::shared_ptr<Whole> whole;
};

}  // namespace

Completion::Completion(Promise<void> promise) {
  promise.set_uncancellable();
  *this = [promise = std::move(promise)](const Result<void>& outcome) mutable {
    promise.try_set(outcome);
  };
}

bool Completion::finish(const Result<void>& outcome) noexcept {
  const std::unique_ptr<detail::CompletionNode> node(std::exchange(node_, nullptr));
  if (!node) return false;
  detail::run_logged("a completion", [&] { node->run(outcome); });
  return node->observed;
}

Completion Completion::split() {
  Completion second;
  if (!node_) return second;
  const bool observed = node_->observed;
  // Splitting a part again shares the same whole, so that many splits do not nest.
  if (!dynamic_cast<Part*>(node_)) {
    auto first = std::make_unique<Part>(std::make_shared<Whole>(), observed);
    first->whole->completion = std::move(*this);
    node_ = first.release();
  }
  second.node_ = new Part(static_cast<Part*>(node_)->whole, observed);
  return second;
}

void Completion::abandon() noexcept { finish(failure(Errc::abandoned)); }

}  // namespace seine
