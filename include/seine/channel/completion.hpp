#pragma once

#include <concepts>
#include <cstdint>
#include <memory>
#include <utility>

#include "seine/buffer/detail/block.hpp"
#include "seine/loop/future.hpp"

namespace seine {

class Invoker;

namespace detail {

class OutboundQueue;

struct CompletionNode : Pooled {
  CompletionNode() = default;
  CompletionNode(const CompletionNode&) = delete;
  CompletionNode& operator=(const CompletionNode&) = delete;
  virtual ~CompletionNode() = default;
  virtual void run(const Result<void>& outcome) = 0;

  /// Whether a failure has been seen by someone once this has run.
  bool observed = true;
  /// Keeps the handler that started the operation from being destroyed.
  std::shared_ptr<void> pin;
  /// For the queue of the channel that holds it.
  CompletionNode* next = nullptr;
  std::uint64_t end = 0;
};

template <class F>
struct CompletionOf final : CompletionNode {
  explicit CompletionOf(F callback) : function(std::move(callback)) {}
  void run(const Result<void>& outcome) override {
    const RunningCallback running(Role::completion, function);
    function(outcome);
  }
  F function;
};

}  // namespace detail

/// Where the outcome of a write or another operation goes, if the caller wants it.
///
///     ctx.write(std::move(reply), [&ctx](const Result<void>&) { ctx.close(); });
///
/// It is empty, or made from a callback or a `Promise<void>`. It runs once, on the channel's loop,
/// or on the caller's thread if that loop has terminated. A throw from it is logged. Dropping one
/// fails it with `Errc::abandoned`. When an operation with an empty completion fails, the pipeline
/// gets `exception_caught`.
///
/// A handler forwards it, holds it, splits it, or ends it with `Context::complete`. Its memory is
/// pooled. Move-only; one thread at a time.
class Completion {
 public:
  /// An empty one, for a caller who does not wait for the outcome.
  Completion() noexcept = default;

  /// One that calls `callback` with the outcome.
  template <std::invocable<const Result<void>&> F>
  Completion(F callback) : node_(new detail::CompletionOf<F>(std::move(callback))) {}

  /// One that completes `promise`. The operation cannot be cancelled through the promise's future.
  Completion(Promise<void> promise);

  Completion(Completion&& other) noexcept : node_(std::exchange(other.node_, nullptr)) {}

  Completion& operator=(Completion&& other) noexcept {
    Completion replaced(std::move(other));
    std::swap(node_, replaced.node_);
    return *this;
  }

  ~Completion() {
    if (node_) [[unlikely]] {
      abandon();
    }
  }

  /// False if it is empty, as it is once it has finished or been moved from.
  explicit operator bool() const noexcept { return node_ != nullptr; }

  /// Whether anyone waits for the outcome, besides taps.
  [[nodiscard]] bool is_observed() const noexcept { return node_ && node_->observed; }

  /// Runs it and leaves it empty. Says whether it was observed.
  bool finish(const Result<void>& outcome = {}) noexcept;

  /// Gives a second completion, for an operation that becomes two. The caller hears once both have
  /// finished, of the first failure if there was one. Splitting an empty one gives an empty one.
  [[nodiscard]] Completion split();

  /// Has `callback` see the outcome first. A failure still counts as unseen if this was empty.
  template <std::invocable<const Result<void>&> F>
  void tap(F callback) {
    const bool observed = is_observed();
    *this = [first = std::move(callback),
             rest = std::move(*this)](const Result<void>& outcome) mutable {
      const FinishLast finish_last{rest, outcome};
      const detail::RunningCallback running(detail::Role::completion, first);
      first(outcome);
    };
    node_->observed = observed;
  }

 private:
  friend class Invoker;
  friend class detail::OutboundQueue;

  struct FinishLast {
    ~FinishLast() { completion.finish(outcome); }
    Completion& completion;
    const Result<void>& outcome;
  };

  void abandon() noexcept;

  detail::CompletionNode* node_ = nullptr;
};

}  // namespace seine
