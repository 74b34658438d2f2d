#include "seine/channel/message.hpp"

#include "base/text.hpp"
#include "seine/base/error.hpp"

namespace seine {

Message& Message::operator=(Message&& other) noexcept {
  const Message old(std::move(*this));
  steal(other);
  return *this;
}

void Message::compact() {
  if (auto* bytes = get_if<Bytes>()) bytes->compact();
}

std::string Message::type_name() const {
  return type_ ? detail::type_name(type_->info) : "(empty)";
}

detail::MessageRef Message::ref() {
  if (!type_) Error(Errc::invalid_argument, "the message is empty; was it moved from?").raise();
  return {.value = value(), .type = type_};
}

void Message::take(detail::MessageRef source) {
  if (source.type->is_inline) {
    source.type->move_to(source.value, storage_);
  } else {
    std::unique_ptr<detail::Block, decltype(&detail::free_block)> box(
        detail::allocate_block(source.type->size), &detail::free_block);
    source.type->move_to(source.value, box->begin());
    box_ = box.release();
  }
  type_ = source.type;
}

void Message::steal(Message& other) noexcept {
  type_ = std::exchange(other.type_, nullptr);
  if (!type_) return;
  if (type_->is_inline) {
    type_->move_to(other.storage_, storage_);
    type_->destroy(other.storage_);
  } else {
    box_ = other.box_;
  }
}

void Message::destroy() noexcept {
  type_->destroy(value());
  if (!type_->is_inline) detail::free_block(box_);
}

void Message::throw_wrong_type(const std::type_info& wanted) const {
  Error(Errc::invalid_argument,
        "the message is of type " + type_name() + ", not " + detail::type_name(wanted))
      .raise();
}

}  // namespace seine
