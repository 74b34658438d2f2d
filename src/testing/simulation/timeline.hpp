#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "seine/base/address.hpp"
#include "testing/simulation/agenda.hpp"

namespace seine::detail::simulation {

/// What has happened: always as a digest, and as lines if anyone reads them.
class Timeline {
 public:
  using Sink = std::function<void(std::string_view line)>;

  /// Without a `sink`, the environment decides.
  Timeline(const Agenda& agenda, Sink sink);

  [[nodiscard]] std::uint64_t fingerprint() const noexcept { return fingerprint_; }

  /// Adds the time of an event that gets no line.
  void mark() noexcept;

  void record(std::string_view host, std::string_view text);

  /// Something that a socket has done or met, with a count of `bytes` if that applies.
  void record(std::string_view host, const Address& local, const Address& remote,
              std::string_view text, std::optional<std::size_t> bytes = {});

  /// A line that stays out of the digest, since it may name what differs between runs.
  void print(std::string_view host, std::string_view text) const;

  /// The same, but to standard error if nobody reads the lines.
  void log(std::string_view host, std::string_view text) const;

 private:
  [[nodiscard]] std::string line_of(std::string_view host, std::string_view text) const;
  void digest(std::string_view text) noexcept;

  const Agenda& agenda_;
  Sink sink_;
  std::uint64_t fingerprint_ = 0;
};

}  // namespace seine::detail::simulation
