#pragma once

#include <concepts>
#include <cstddef>
#include <memory>
#include <string>
#include <type_traits>
#include <typeinfo>
#include <utility>

#include "seine/buffer/buffer.hpp"

// A type of message is known by an address. So the headers that define one, or any other variable
// that a program shares with the shared library, overrule `-fvisibility=hidden`.
#pragma GCC visibility push(default)

namespace seine {

class Message;

namespace detail {

/// How to handle one type of message. Its address is the type's identity.
struct MessageType {
  const std::type_info& info;
  std::size_t size;
  /// Whether a `Message` holds it in place.
  bool is_inline;
  void (*move_to)(void* from, void* to);
  void (*destroy)(void* value) noexcept;
  std::size_t (*payload_size)(const void* value) noexcept;
};

constexpr std::size_t inline_message_size = sizeof(Bytes);

template <class T>
struct MessageModel {
  static_assert(alignof(T) <= alignof(Block), "a message cannot be over-aligned");

  static void move_to(void* from, void* to) { ::new (to) T(std::move(*static_cast<T*>(from))); }
  static void destroy(void* value) noexcept { static_cast<T*>(value)->~T(); }

  static std::size_t payload_size([[maybe_unused]] const void* value) noexcept {
    if constexpr (requires(const T& message) {
                    { message.size() } -> std::convertible_to<std::size_t>;
                  }) {
      return static_cast<std::size_t>(static_cast<const T*>(value)->size());
    }
    return 0;
  }

  static constexpr MessageType type{.info = typeid(T),
                                    .size = sizeof(T),
                                    .is_inline = sizeof(T) <= inline_message_size &&
                                                 alignof(T) <= alignof(void*) &&
                                                 std::is_nothrow_move_constructible_v<T>,
                                    .move_to = &move_to,
                                    .destroy = &destroy,
                                    .payload_size = &payload_size};
};

template <class T>
constexpr const MessageType* message_type = &MessageModel<T>::type;

/// A message in flight. It stays in its sender's frame, and the handler that wants it uses it there
/// or moves it out. So a hop passes two registers, and a message of any size travels without an
/// allocation.
struct MessageRef {
  void* value;
  const MessageType* type;
};

template <class T, class F>
void with_message_ref(T&& message, F&& use);

}  // namespace detail

/// A value of any movable type, as a handler for `Message` gets it, or as a user event.
///
///     if (auto* idle = event.get_if<IdleEvent>()) ctx.close();
///     else ctx.fire_user_event_triggered(std::move(event));
///
/// A `Buffer` becomes `Bytes` on the way in. Values of up to 24 bytes sit inline, and larger ones
/// in pooled memory. It owns the value, and only `get` throws for a wrong type. Move-only; one
/// thread at a time.
class Message {
 public:
  /// An empty message.
  Message() noexcept = default;

  /// Takes over `value`, or copies it if it is an lvalue.
  template <class T>
    requires(!std::is_same_v<std::decay_t<T>, Message>)
  Message(T&& value) {  // NOLINT(bugprone-forwarding-reference-overload): constrained
    if constexpr (std::is_same_v<std::decay_t<T>, detail::MessageRef>) {
      take(value);
    } else {
      detail::with_message_ref(std::forward<T>(value),
                               [this](detail::MessageRef ref) { take(ref); });
    }
  }

  Message(Message&& other) noexcept { steal(other); }
  Message& operator=(Message&& other) noexcept;

  ~Message() {
    if (type_) destroy();
  }

  /// False if it is empty, as it is after a move.
  explicit operator bool() const noexcept { return type_ != nullptr; }

  /// Whether the value is exactly a `T`. A base class does not match.
  template <class T>
  [[nodiscard]] bool is() const noexcept {
    return type_ == detail::message_type<T>;
  }

  /// The value if it is exactly a `T`, or null.
  ///@{
  template <class T>
  [[nodiscard]] T* get_if() noexcept {
    return is<T>() ? static_cast<T*>(value()) : nullptr;
  }
  template <class T>
  [[nodiscard]] const T* get_if() const noexcept {
    return const_cast<Message*>(this)->get_if<T>();
  }
  ///@}

  /// The value. Throws `Errc::invalid_argument` if it is not a `T`.
  template <class T>
  [[nodiscard]] T& get() {
    if (!is<T>()) throw_wrong_type(typeid(T));
    return *static_cast<T*>(value());
  }
  /// The same, of a constant message.
  template <class T>
  [[nodiscard]] const T& get() const {
    return const_cast<Message*>(this)->get<T>();
  }

  /// What the value counts against a channel's limits: its `size()`, if it has one, or zero.
  [[nodiscard]] std::size_t payload_size() const noexcept {
    return type_ ? type_->payload_size(const_cast<Message*>(this)->value()) : 0;
  }

  /// `Bytes::compact`, if it holds `Bytes`. Call it before keeping a message for long.
  void compact();

  /// The name of the value's type, for logs.
  [[nodiscard]] std::string type_name() const;

 private:
  template <class T, class F>
  friend void detail::with_message_ref(T&& message, F&& use);

  void* value() noexcept { return type_->is_inline ? storage_ : box_->begin(); }
  detail::MessageRef ref();
  void take(detail::MessageRef source);
  void steal(Message& other) noexcept;
  void destroy() noexcept;
  [[noreturn]] void throw_wrong_type(const std::type_info& wanted) const;

  const detail::MessageType* type_ = nullptr;
  // NOLINTBEGIN(readability-identifier-naming): private, through the anonymous union
  union {
    alignas(void*) std::byte storage_[detail::inline_message_size];
    detail::Block* box_;
  };
  // NOLINTEND(readability-identifier-naming)
};

/// Calls `use` with a reference to `message`, or to a copy if it is not the caller's to move from.
template <class T, class F>
void detail::with_message_ref(T&& message, F&& use) {
  using Value = std::decay_t<T>;
  constexpr bool movable = std::is_same_v<T, Value>;
  static_assert(!std::is_same_v<Value, const char*> && !std::is_same_v<Value, char*>,
                "text is not a message: use Bytes::copy_of or Bytes::from_static");
  static_assert(movable || std::is_copy_constructible_v<Value>,
                "this message cannot be copied: pass it with std::move");
  if constexpr (!movable) {
    with_message_ref(Value(message), use);
  } else if constexpr (std::is_same_v<Value, Buffer>) {
    with_message_ref(message.freeze(), use);
  } else if constexpr (std::is_same_v<Value, Message>) {
    use(message.ref());
  } else {
    use(MessageRef{.value = std::addressof(message), .type = message_type<Value>});
  }
}

}  // namespace seine

#pragma GCC visibility pop
