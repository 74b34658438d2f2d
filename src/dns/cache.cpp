#include "dns/cache.hpp"

namespace seine::dns::detail {
namespace {

/// A server may give thousands of addresses, so counting names alone would not bound the memory.
std::size_t weight_of(const Result<Addresses>& addresses) {
  constexpr std::size_t per_unit = 16;
  return addresses ? (addresses->size() + per_unit - 1) / per_unit : 1;
}

}  // namespace

const Result<Addresses>* Cache::find(std::string_view name, TimePoint now) {
  const auto found = by_name_.find(name);
  if (found == by_name_.end()) return nullptr;
  const auto entry = found->second;
  if (now >= entry->expiry) {
    remove(entry);
    return nullptr;
  }
  entries_.splice(entries_.begin(), entries_, entry);
  return &entry->addresses;
}

void Cache::add(const std::string& name, const Answer& answer, TimePoint now) {
  const std::size_t weight = weight_of(answer.addresses);
  if (answer.lifetime <= Duration::zero() || weight > capacity_) return;
  while (weight > capacity_ - weight_) remove(std::prev(entries_.end()));
  entries_.push_front({.name = name,
                       .addresses = answer.addresses,
                       .expiry = deadline_after(now, answer.lifetime)});
  by_name_.emplace(entries_.front().name, entries_.begin());
  weight_ += weight;
}

void Cache::remove(std::list<Entry>::iterator entry) {
  weight_ -= weight_of(entry->addresses);
  by_name_.erase(entry->name);
  entries_.erase(entry);
}

}  // namespace seine::dns::detail
