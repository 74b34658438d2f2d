#include "coro/waker.hpp"

#include "loop/loop_core.hpp"
#include "seine/buffer/detail/block.hpp"

namespace seine::detail {

Waker::Waker() : handle_(std::allocate_shared<Handle>(PoolAllocator<Handle>(), *running_strand)) {}

Waker::Handle::Handle(Strand& strand) : loop_(strand.loop().shared_from_this()), strand_(&strand) {}

void Waker::Handle::wake() {
  if (!loop_->in_loop()) {
    loop_->post([self = shared_from_this()] { self->wake(); });
  } else if (strand_) {
    strand_->wake();
  }
}

}  // namespace seine::detail
