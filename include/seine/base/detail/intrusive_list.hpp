#pragma once

namespace seine::detail {

/// The links of an object that can be in one `IntrusiveList`.
class ListNode {
 public:
  ListNode() noexcept = default;
  ListNode(const ListNode&) = delete;
  ListNode& operator=(const ListNode&) = delete;
  ~ListNode() { unlink(); }

  void unlink() noexcept {
    previous_->next_ = next_;
    next_->previous_ = previous_;
    previous_ = next_ = this;
  }

  [[nodiscard]] bool is_linked() const noexcept { return next_ != this; }

 private:
  template <class T>
  friend class IntrusiveList;

  ListNode* previous_ = this;
  ListNode* next_ = this;
};

/// A list that owns nothing and allocates nothing. `T` derives from `ListNode`.
template <class T>
class IntrusiveList {
 public:
  [[nodiscard]] bool empty() const noexcept { return !root_.is_linked(); }

  /// Only if it is not empty.
  [[nodiscard]] T& front() const noexcept { return static_cast<T&>(*root_.next_); }

  void push_back(ListNode& node) noexcept {
    node.unlink();
    node.previous_ = root_.previous_;
    node.next_ = &root_;
    root_.previous_->next_ = &node;
    root_.previous_ = &node;
  }

  /// Visits each element once. `visit` may unlink or destroy any element.
  template <class F>
  void for_each(F visit) {
    IntrusiveList unvisited;
    while (!empty()) unvisited.push_back(*root_.next_);
    while (!unvisited.empty()) {
      ListNode& node = *unvisited.root_.next_;
      push_back(node);
      visit(static_cast<T&>(node));
    }
  }

 private:
  ListNode root_;
};

}  // namespace seine::detail
