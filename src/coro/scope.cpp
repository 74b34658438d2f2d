#include <utility>

#include "seine/coro/detail/strand.hpp"

namespace seine::detail {

void Scope::cancel() noexcept {
  if (std::exchange(cancelled_, true)) return;
  inner_.for_each([](Scope& scope) {
    if (!scope.is_shielded_) scope.cancel();
  });
  on_cancel();
}

bool Scope::is_within(const Scope& scope) const noexcept {
  const Scope* candidate = this;
  while (candidate && candidate != &scope) candidate = candidate->outer_;
  return candidate != nullptr;
}

void Scope::enter(Scope& outer) noexcept {
  outer_ = &outer;
  outer.inner_.push_back(*this);
  if (outer.cancelled_ && !is_shielded_) cancel();
}

void Scope::leave() noexcept {
  while (outer_ && has_inner()) inner_.front().enter(*outer_);
  outer_ = nullptr;
  unlink();
}

void Scope::destroy_inner(const Error& reason) noexcept {
  while (has_inner()) inner_.front().destroy(reason);
}

}  // namespace seine::detail
