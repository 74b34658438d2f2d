#include "seine/channel/detail/handler_node.hpp"

#include <new>

namespace seine::detail {

NodeMemory::NodeMemory(std::size_t size, std::size_t alignment, bool is_carried)
    : alignment_(alignment), is_pooled_(is_carried && alignment <= alignof(Block)) {
  if (alignment > __STDCPP_DEFAULT_NEW_ALIGNMENT__ && !is_pooled_) {
    start_ = ::operator new(size, std::align_val_t{alignment});
  } else {
    start_ = is_pooled_ ? Pooled::operator new(size) : ::operator new(size);
  }
}

void NodeMemory::free() noexcept {
  if (alignment_ > __STDCPP_DEFAULT_NEW_ALIGNMENT__ && !is_pooled_) {
    ::operator delete(start_, std::align_val_t{alignment_});
  } else {
    is_pooled_ ? Pooled::operator delete(start_) : ::operator delete(start_);
  }
}

}  // namespace seine::detail
