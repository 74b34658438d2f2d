#pragma once

#include <memory>

#include "seine/coro/detail/strand.hpp"

namespace seine::detail {

/// Lets any thread wake the strand that made it, for as long as it lives. Loop-only.
class Waker {
 public:
  /// What other threads hold.
  class Handle : public std::enable_shared_from_this<Handle> {
   public:
    explicit Handle(Strand& strand);

    void wake();

   private:
    friend class Waker;

    const std::shared_ptr<LoopCore> loop_;
    Strand* strand_;
  };

  Waker();
  Waker(const Waker&) = delete;
  Waker& operator=(const Waker&) = delete;
  ~Waker() { handle_->strand_ = nullptr; }

  [[nodiscard]] const std::shared_ptr<Handle>& handle() const noexcept { return handle_; }

 private:
  std::shared_ptr<Handle> handle_;
};

}  // namespace seine::detail
