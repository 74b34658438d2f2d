#pragma once

#include <cstddef>
#include <list>
#include <string>
#include <string_view>
#include <unordered_map>

#include "dns/answer.hpp"

namespace seine::dns::detail {

/// Answers by name, until they expire or are the least recently used of too many.
class Cache {
 public:
  explicit Cache(std::size_t capacity) noexcept : capacity_(capacity) {}

  /// Null if there is none. Valid until the next call.
  [[nodiscard]] const Result<Addresses>* find(std::string_view name, TimePoint now);

  /// For a name that `find` does not have.
  void add(const std::string& name, const Answer& answer, TimePoint now);

 private:
  struct Entry {
    std::string name;
    Result<Addresses> addresses;
    TimePoint expiry;
  };

  void remove(std::list<Entry>::iterator entry);

  std::size_t capacity_;
  std::size_t weight_ = 0;
  /// The most recently used is first.
  std::list<Entry> entries_;
  std::unordered_map<std::string_view, std::list<Entry>::iterator> by_name_;
};

}  // namespace seine::dns::detail
