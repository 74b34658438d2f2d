#include "testing/simulation/network.hpp"

#include <algorithm>
#include <bit>

#include "base/ip.hpp"
#include "seine/base/text.hpp"

namespace seine::detail::simulation {
namespace {

constexpr Duration loopback_latency = std::chrono::microseconds(10);

std::string key_of(const Address& address) { return {address.ip().begin(), address.ip().end()}; }

}  // namespace

Network::Network(std::uint64_t seed, Timeline::Sink sink)
    : random(seed), timeline(*agenda, std::move(sink)) {}

Network::~Network() {
  for (Kernel& kernel : kernels_) kernel.go_down();
  agenda->clear();
}

Kernel& Network::add_kernel(const std::string& name, const std::vector<std::string>& addresses) {
  std::vector<Address> own;
  for (const std::string& text : addresses) {
    const Result<Address> parsed = Address::parse(text, 0);
    if (!parsed) parsed.error().with_context("option addresses").raise();
    const Address address = unmapped(*parsed);
    if (address.is_wildcard() || is_loopback(address) || is_multicast(address) ||
        by_ip_.contains(key_of(address))) {
      Error(Errc::invalid_option,
            "option addresses has " + quote(text) + ", which is reserved or another host's")
          .raise();
    }
    own.push_back(address);
  }
  for (auto number = static_cast<std::uint32_t>(kernels_.size() + 1); own.empty(); ++number) {
    const auto byte = [number](unsigned shift) {
      return static_cast<std::uint8_t>(number >> shift);
    };
    const Address address(std::array<std::uint8_t, 4>{10, byte(16), byte(8), byte(0)}, 0);
    if (!by_ip_.contains(key_of(address))) own.push_back(address);
  }
  Kernel& kernel = kernels_.emplace_back(*this, name, own);
  for (const Address& address : own) by_ip_.emplace(key_of(address), &kernel);
  return kernel;
}

void Network::remove_last_kernel() {
  for (const Address& address : kernels_.back().addresses) by_ip_.erase(key_of(address));
  kernels_.pop_back();
}

Kernel* Network::find(Kernel& from, const Address& address) const {
  if (is_loopback(address)) return &from;
  const auto found = by_ip_.find(key_of(address));
  return found == by_ip_.end() ? nullptr : found->second;
}

TimePoint Network::arrival(Kernel& from, const Kernel* to, std::size_t size) {
  TimePoint leaves = agenda->now();
  if (to == &from) return leaves + loopback_latency;
  if (size > 0 && options.bandwidth > 0) {
    const std::chrono::duration<double> sending(static_cast<double>(size) /
                                                static_cast<double>(options.bandwidth));
    leaves = from.link_free_at = deadline_after(std::max(leaves, from.link_free_at), sending);
  }
  return deadline_after(deadline_after(leaves, options.latency),
                        random.between(Duration(), options.jitter));
}

bool Network::connects(const Kernel& from, const Kernel* to) const {
  return to && to->is_up() && !partitions_.contains({&from, to});
}

bool Network::set_partition(const Kernel& one, const Kernel& other, bool apart) {
  if (partitions_.contains({&one, &other}) == apart) return false;
  timeline.record(one.name, (apart ? "is cut off from " : "can again reach ") + other.name);
  for (const auto& pair : {std::pair(&one, &other), std::pair(&other, &one)}) {
    apart ? void(partitions_.insert(pair)) : void(partitions_.erase(pair));
  }
  return true;
}

Duration Network::round_trip() const noexcept { return 2 * (options.latency + options.jitter); }

Duration Network::lateness() noexcept {
  if (!random.chance(options.late_completions)) return {};
  return random.between(Duration(), options.max_lateness);
}

std::size_t Network::maybe_fewer(std::size_t count, double probability) noexcept {
  if (count < 2 || !random.chance(probability)) return count;
  const auto bits = random.between(0, static_cast<std::uint64_t>(std::bit_width(count)));
  return random.between(1, std::min<std::uint64_t>(count - 1, std::uint64_t{1} << bits));
}

}  // namespace seine::detail::simulation
