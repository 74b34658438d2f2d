#pragma once

#include <cstddef>
#include <memory>
#include <utility>

#include "seine/buffer/detail/block.hpp"

namespace seine::detail {

/// A first-in, first-out queue in pooled memory. Unlike a deque, an empty one holds none.
template <class T>
class PooledQueue {
 public:
  PooledQueue() noexcept = default;
  PooledQueue(PooledQueue&& other) noexcept { swap(other); }
  PooledQueue& operator=(PooledQueue&&) = delete;

  ~PooledQueue() {
    while (first_) delete std::exchange(first_, first_->next);
  }

  [[nodiscard]] bool empty() const noexcept { return size_ == 0; }
  [[nodiscard]] std::size_t size() const noexcept { return size_; }
  [[nodiscard]] T& front() const noexcept { return first_->value; }
  [[nodiscard]] T& back() const noexcept { return last_->value; }

  /// The element behind the first, or null.
  [[nodiscard]] T* second() const noexcept { return size_ > 1 ? &first_->next->value : nullptr; }

  void push_back(T value) {
    auto* node = new Node(std::move(value));
    (first_ ? last_->next : first_) = node;
    last_ = node;
    ++size_;
  }

  void push_front(T value) {
    auto* node = new Node(std::move(value));
    node->next = std::exchange(first_, node);
    if (size_++ == 0) last_ = node;
  }

  T pop_front() noexcept {
    const std::unique_ptr<Node> node(std::exchange(first_, first_->next));
    --size_;
    return std::move(node->value);
  }

  /// The elements are destroyed once the queue is empty, so their destructors may use it.
  void clear() noexcept { PooledQueue().swap(*this); }

  template <class F>
  void for_each(F visit) const {
    for (Node* node = first_; node; node = node->next) visit(node->value);
  }

  /// Visits the elements from the first, until `visit` gives false.
  template <class F>
  void for_each_while(F visit) const {
    for (Node* node = first_; node && visit(node->value);) node = node->next;
  }

  void swap(PooledQueue& other) noexcept {
    std::swap(first_, other.first_);
    std::swap(last_, other.last_);
    std::swap(size_, other.size_);
  }

 private:
  struct Node : Pooled {
    explicit Node(T element) noexcept : value(std::move(element)) {}
    T value;
    Node* next = nullptr;
  };

  Node* first_ = nullptr;
  Node* last_ = nullptr;
  std::size_t size_ = 0;
};

}  // namespace seine::detail
