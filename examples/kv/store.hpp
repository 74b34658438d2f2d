#pragma once

#include <charconv>
#include <cstdint>
#include <string>
#include <unordered_map>

#include <seine/redis.hpp>

namespace kv {

using seine::Bytes;
using seine::redis::Value;

/// The keys of one loop. Each command gives its reply.
class Store {
 public:
  explicit Store(std::size_t max_bytes) : room_(max_bytes) {}

  [[nodiscard]] Value get(const Bytes& key) const {
    const auto entry = entries_.find(key.view());
    return entry == entries_.end() ? Value() : Value::bulk_string(entry->second);
  }

  Value set(const Bytes& key, const Bytes& value) {
    return put(entries_.find(key.view()), key, value.view()) ? Value::simple_string("OK") : full();
  }

  Value increment(const Bytes& key) {
    const auto entry = entries_.find(key.view());
    const std::string_view text = entry == entries_.end() ? "0" : entry->second.view();
    std::int64_t number = 0;
    std::from_chars(text.data(), text.data() + text.size(), number);
    if (std::to_string(number) != text) {
      return Value::error("ERR value is not an integer or out of range");
    }
    if (number == INT64_MAX) return Value::error("ERR increment or decrement would overflow");
    ++number;
    return put(entry, key, std::to_string(number)) ? Value::integer(number) : full();
  }

  /// Gives how many keys that removed.
  int erase(const Bytes& key) {
    const auto entry = entries_.find(key.view());
    if (entry == entries_.end()) return 0;
    room_ += cost(key, entry->second);
    entries_.erase(entry);
    return 1;
  }

 private:
  using Entries = std::unordered_map<std::string, Bytes, seine::KeyedHash, std::equal_to<>>;

  /// With the table's node and bucket, and the allocator's headers.
  static std::size_t cost(const Bytes& key, const Bytes& value) {
    return key.size() + value.footprint() + 160;
  }

  static Value full() {
    return Value::error("OOM command not allowed when used memory > 'maxmemory'.");
  }

  bool put(Entries::iterator entry, const Bytes& key, std::string_view text) {
    // A slice would keep the whole block that it was received in.
    Bytes value = Bytes::copy_of(text);
    const bool is_new = entry == entries_.end();
    const std::size_t room = room_ + (is_new ? 0 : cost(key, entry->second));
    if (cost(key, value) > room) return false;
    if (is_new) entry = entries_.emplace(key.view(), Bytes()).first;
    room_ = room - cost(key, value);
    entry->second = std::move(value);
    return true;
  }

  Entries entries_;
  std::size_t room_;
};

}  // namespace kv
