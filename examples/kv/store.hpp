#pragma once

#include <charconv>
#include <cstdint>
#include <string>

#include <seine/redis.hpp>

#include "kv/table.hpp"

namespace kv {

using seine::Bytes;
using seine::redis::Value;

/// The keys of one loop, and the commands on them.
class Store {
 public:
  explicit Store(std::size_t max_bytes) : table_(max_bytes) {}

  [[nodiscard]] Value get(const Bytes& key) const {
    std::optional<Bytes> value = table_.find(key.view());
    return value ? Value::bulk_string(std::move(*value)) : Value();
  }

  Value set(const Bytes& key, const Bytes& value) {
    return table_.put(key.view(), value.view()) ? Value::simple_string("OK") : full();
  }

  Value increment(const Bytes& key) {
    const Bytes old = table_.find(key.view()).value_or(Bytes::from_static("0"));
    std::int64_t number = 0;
    std::from_chars(old.view().data(), old.view().data() + old.size(), number);
    if (old != std::to_string(number)) {
      return Value::error("ERR value is not an integer or out of range");
    }
    if (number == INT64_MAX) return Value::error("ERR increment or decrement would overflow");
    ++number;
    return table_.put(key.view(), std::to_string(number)) ? Value::integer(number) : full();
  }

  /// Gives how many keys that removed.
  int erase(const Bytes& key) { return table_.erase(key.view()) ? 1 : 0; }

 private:
  static Value full() {
    return Value::error("OOM command not allowed when used memory > 'maxmemory'.");
  }

  Table table_;
};

}  // namespace kv
