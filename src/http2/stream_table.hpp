#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "wire_stream.hpp"

namespace seine::http2::detail {

/// A connection's open streams by their ids. Those only grow, so a sorted list does, and a peer
/// cannot choose ones that make it slow.
class StreamTable {
 public:
  [[nodiscard]] std::size_t size() const noexcept { return open_; }

  void add(std::int32_t id, WireStream& stream) {
    slots_.push_back({.id = id, .stream = &stream});
    ++open_;
  }

  [[nodiscard]] WireStream* find(std::int32_t id) const noexcept {
    const std::size_t place = place_of(id);
    return place < slots_.size() && slots_[place].id == id ? slots_[place].stream : nullptr;
  }

  void remove(const WireStream& stream) noexcept {
    slots_[place_of(stream.id)].stream = nullptr;
    // Gaps go in batches, which keeps the cost for each constant.
    if (--open_ == 0) return slots_.clear();
    if (slots_.size() > 2 * open_ + 64) {
      std::erase_if(slots_, [](const Slot& slot) { return !slot.stream; });
    }
  }

  /// In the order of their ids.
  [[nodiscard]] std::vector<WireStream*> all() const {
    std::vector<WireStream*> streams;
    for (const Slot& slot : slots_) {
      if (slot.stream) streams.push_back(slot.stream);
    }
    return streams;
  }

 private:
  struct Slot {
    std::int32_t id;
    WireStream* stream;
  };

  [[nodiscard]] std::size_t place_of(std::int32_t id) const noexcept {
    if (slots_.empty() || id > slots_.back().id) return slots_.size();
    // Most peers leave no id out, and then the distance from the newest is the answer.
    const auto behind = static_cast<std::size_t>(slots_.back().id - id) / 2;
    if (behind < slots_.size() && slots_[slots_.size() - 1 - behind].id == id) {
      return slots_.size() - 1 - behind;
    }
    return static_cast<std::size_t>(std::ranges::lower_bound(slots_, id, {}, &Slot::id) -
                                    slots_.begin());
  }

  std::vector<Slot> slots_;
  std::size_t open_ = 0;
};

}  // namespace seine::http2::detail
