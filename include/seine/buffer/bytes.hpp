#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include "seine/base/callback.hpp"
#include "seine/buffer/byte_order.hpp"
#include "seine/buffer/detail/block.hpp"

#pragma GCC visibility push(default)

namespace seine {

/// Immutable bytes. Copies and slices share the memory, which goes when the last of them does.
///
///     auto length = input.read<std::uint16_t>();
///     Bytes name = input.take(length);
///
/// `read`, `take` and `skip` consume from the front. Going past the end throws
/// `Errc::out_of_bounds` and consumes nothing. Copies may be used on different threads.
class Bytes {
 public:
  /// No bytes.
  Bytes() noexcept = default;

  Bytes(const Bytes& other) noexcept : Bytes(other.share(), other.data_, other.size_) {}

  Bytes(Bytes&& other) noexcept
      : Bytes(std::exchange(other.block_, nullptr), other.data_, std::exchange(other.size_, 0)) {}

  Bytes& operator=(Bytes other) noexcept {
    std::swap(block_, other.block_);
    data_ = other.data_;
    size_ = other.size_;
    return *this;
  }

  [[gnu::always_inline]] ~Bytes() {
    if (block_) detail::release(block_);
  }

  /// A copy in pooled memory.
  ///@{
  static Bytes copy_of(std::span<const std::byte> bytes);
  static Bytes copy_of(std::string_view text) { return copy_of(std::as_bytes(std::span(text))); }
  ///@}

  /// Refers to memory that lasts as long as the program, such as a string literal.
  static Bytes from_static(std::string_view text) noexcept {
    return {nullptr, reinterpret_cast<const std::byte*>(text.data()), text.size()};
  }

  /// Refuses a temporary string, which the bytes would outlive.
  template <class Text>
    requires std::is_same_v<std::remove_const_t<Text>, std::string>
  static Bytes from_static(Text&& /*text*/) {
    static_assert(sizeof(Text) == 0, "a temporary string is not static: use Bytes::copy_of");
    return {};
  }

  /// Refers to foreign memory. `release` runs once, on the thread that drops the last reference.
  static Bytes adopt(std::span<const std::byte> memory, Runnable release);

  /// The first byte. It may be null if there is none.
  [[nodiscard]] const std::byte* data() const noexcept { return data_; }
  /// How many bytes are left.
  [[nodiscard]] std::size_t size() const noexcept { return size_; }
  /// Whether none are.
  [[nodiscard]] bool empty() const noexcept { return size_ == 0; }
  /// The bytes that are left. A view does not keep their memory alive.
  ///@{
  [[nodiscard]] std::span<const std::byte> span() const noexcept { return {data_, size_}; }

  [[nodiscard]] std::string_view view() const noexcept {
    return {reinterpret_cast<const char*>(data_), size_};
  }
  ///@}

  /// `length` bytes from `offset`, sharing the memory.
  [[nodiscard]] Bytes slice(std::size_t offset, std::size_t length) const {
    detail::check_bounds(offset, length, size_);
    return {share(), data_ + offset, length};
  }

  /// The integer at `offset`.
  template <WireInteger T>
  [[nodiscard]] T peek(std::size_t offset = 0, ByteOrder order = ByteOrder::big) const {
    detail::check_bounds(offset, sizeof(T), size_);
    return detail::load<T>(data_ + offset, order);
  }

  /// The offset of the first `needle` at or after `from`, or nothing.
  ///@{
  [[nodiscard]] std::optional<std::size_t> find(char needle, std::size_t from = 0) const noexcept;
  [[nodiscard]] std::optional<std::size_t> find(std::string_view needle,
                                                std::size_t from = 0) const noexcept;
  ///@}

  /// Consumes an integer.
  template <WireInteger T>
  T read(ByteOrder order = ByteOrder::big) {
    const T value = peek<T>(0, order);
    skip(sizeof(T));
    return value;
  }

  /// Consumes an unsigned LEB128 varint, as in Protocol Buffers. If it is incomplete, gives nothing
  /// and consumes nothing. Throws `Errc::malformed_varint` if it does not fit 64 bits.
  std::optional<std::uint64_t> read_varint();

  /// Consumes `length` bytes and gives them, sharing the memory.
  Bytes take(std::size_t length) {
    const std::byte* front = data_;
    skip(length);
    return {share(), front, length};
  }

  /// Consumes `length` bytes.
  void skip(std::size_t length) {
    detail::check_bounds(0, length, size_);
    data_ += length;
    size_ -= length;
  }

  /// Keeps at most the first `length` bytes.
  void truncate(std::size_t length) noexcept { size_ = length < size_ ? length : size_; }

  /// Joins `more` to the end; copies and slices see no change. A first piece is not copied, and
  /// later ones grow the same memory if nothing else refers to it.
  void append(Bytes more);

  /// The size of the memory that these bytes keep alive.
  [[nodiscard]] std::size_t footprint() const noexcept { return block_ ? block_->capacity : 0; }

  /// Whether the footprint is more than four times the size.
  [[nodiscard]] bool is_sparse() const noexcept { return size_ < footprint() / 4; }

  /// Moves sparse bytes to memory of their own size. Call it before keeping a slice for long.
  void compact();

  /// Compares the contents.
  ///@{
  bool operator==(const Bytes& other) const noexcept { return view() == other.view(); }
  bool operator==(std::string_view text) const noexcept { return view() == text; }
  ///@}

 private:
  friend class Buffer;
  friend class SliceBatch;

  Bytes(detail::Block* block, const std::byte* data, std::size_t size) noexcept
      : data_(detail::in_register(data)), block_(block), size_(detail::in_register(size)) {}

  [[nodiscard]] detail::Block* share() const noexcept {
    if (block_) [[likely]] {
      detail::retain(block_);
    }
    return block_;
  }

  // In this order, each neighbour of the block is one that `in_register` keeps apart.
  const std::byte* data_ = nullptr;
  detail::Block* block_ = nullptr;
  std::size_t size_ = 0;
};

/// While it lives, this thread cuts and drops slices of `bytes` without atomic operations.
///
///     const SliceBatch batch(input);
///     while (input.size() >= 16) handle(input.take(16));
///
/// `Decoder` does this for its subclasses. The slices are ordinary `Bytes`: they may outlive the
/// batch and go to other threads. It cannot fail. Use it as a local variable, never across a
/// `co_await`.
class SliceBatch {
 public:
  /// `bytes` may be consumed or dropped while the batch lives.
  explicit SliceBatch(const Bytes& bytes) noexcept;
  SliceBatch(const SliceBatch&) = delete;
  SliceBatch& operator=(const SliceBatch&) = delete;
  ~SliceBatch();

 private:
  detail::SpareReferences outer_;
  bool opened_ = false;
};

}  // namespace seine

#pragma GCC visibility pop
