#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include <seine/seine.hpp>

namespace kv {

/// Keys and values, within a number of bytes. A look-up reads one slot and one block, where
/// `std::unordered_map` would wait for memory five times.
class Table {
 public:
  explicit Table(std::size_t max_bytes) : room_(max_bytes) {}

  [[nodiscard]] std::optional<seine::Bytes> find(std::string_view key) const {
    const Slot& slot = slots_[position(key, hash(key))];
    if (slot.is_free()) return std::nullopt;
    return slot.entry.slice(key.size(), slot.entry.size() - key.size());
  }

  /// Gives false if there is no room. It copies: a slice would keep its whole receive block.
  bool put(std::string_view key, std::string_view value) {
    if (count_ >= slots_.size() / 4 * 3) grow();
    const std::uint32_t code = hash(key);
    Slot& slot = slots_[position(key, code)];
    const std::size_t size = key.size() + value.size();
    seine::Buffer entry(size == 0 ? 1 : size);
    Slot filled{entry.write(key).write(value).freeze(), code,
                static_cast<std::uint32_t>(key.size())};
    if (filled.cost() > room_ + slot.cost()) return false;
    room_ = room_ + slot.cost() - filled.cost();
    if (slot.is_free()) ++count_;
    slot = std::move(filled);
    return true;
  }

  bool erase(std::string_view key) {
    std::size_t gap = position(key, hash(key));
    if (slots_[gap].is_free()) return false;
    room_ += std::exchange(slots_[gap], {}).cost();
    --count_;
    // A search stops at a free slot, so those that were pushed past the gap move into it.
    for (std::size_t i = wrap(gap + 1); !slots_[i].is_free(); i = wrap(i + 1)) {
      if (wrap(i - slots_[i].hash) >= wrap(i - gap))
        std::swap(slots_[i], slots_[std::exchange(gap, i)]);
    }
    return true;
  }

 private:
  struct Slot {
    [[nodiscard]] bool is_free() const { return key_size == UINT32_MAX; }
    /// With the block's header, and its share of the slots.
    [[nodiscard]] std::size_t cost() const { return is_free() ? 0 : entry.footprint() + 144; }

    /// The key and then the value.
    seine::Bytes entry;
    std::uint32_t hash = 0;
    std::uint32_t key_size = UINT32_MAX;
  };

  [[nodiscard]] std::uint32_t hash(std::string_view key) const {
    return static_cast<std::uint32_t>(hash_(key));
  }

  [[nodiscard]] std::size_t wrap(std::size_t index) const { return index & (slots_.size() - 1); }

  /// The slot of `key`, or the free one where it belongs.
  [[nodiscard]] std::size_t position(std::string_view key, std::uint32_t code) const {
    for (std::size_t i = wrap(code);; i = wrap(i + 1)) {
      const Slot& slot = slots_[i];
      if (slot.is_free()) return i;
      if (slot.hash == code && slot.entry.view().substr(0, slot.key_size) == key) return i;
    }
  }

  void grow() {
    for (Slot& slot : std::exchange(slots_, std::vector<Slot>(2 * slots_.size()))) {
      if (slot.is_free()) continue;
      slots_[position(slot.entry.view().substr(0, slot.key_size), slot.hash)] = std::move(slot);
    }
  }

  seine::KeyedHash hash_;
  std::vector<Slot> slots_ = std::vector<Slot>(16);
  std::size_t count_ = 0;
  std::size_t room_;
};

}  // namespace kv
