#include "testing/simulation/timeline.hpp"

#include <array>
#include <cstdio>
#include <string>

#include "base/random.hpp"
#include "base/text.hpp"
#include "testing/environment.hpp"

namespace seine::detail::simulation {
namespace {

void write_to_stderr(std::string_view line) {
  std::fprintf(stderr, "%s\n", std::string(line).c_str());
}

}  // namespace

Timeline::Timeline(const Agenda& agenda, Sink sink) : agenda_(agenda), sink_(std::move(sink)) {
  if (sink_ || number_in_environment("SEINE_TIMELINE").value_or(0) == 0) return;
  sink_ = write_to_stderr;
}

void Timeline::mark() noexcept {
  fingerprint_ =
      mix(fingerprint_, static_cast<std::uint64_t>(agenda_.now().time_since_epoch().count()));
}

void Timeline::digest(std::string_view text) noexcept {
  fingerprint_ = mix(fingerprint_, std::hash<std::string_view>()(text));
}

void Timeline::record(std::string_view host, std::string_view text) {
  digest(host);
  digest(text);
  print(host, text);
}

void Timeline::record(std::string_view host, const Address& local, const Address& remote,
                      std::string_view text, std::optional<std::size_t> bytes) {
  digest(text);
  fingerprint_ = mix(mix(mix(fingerprint_, local.port()), remote.port()), bytes.value_or(0));
  if (!sink_) return;
  std::string line = ':' + std::to_string(local.port());
  if (remote.is_ip()) line += " to " + remote.to_string();
  line.append("  ").append(text);
  if (bytes) line += ' ' + std::to_string(*bytes) + (*bytes == 1 ? " byte" : " bytes");
  print(host, line);
}

void Timeline::print(std::string_view host, std::string_view text) const {
  if (sink_) sink_(line_of(host, text));
}

void Timeline::log(std::string_view host, std::string_view text) const {
  sink_ ? sink_(line_of(host, text)) : write_to_stderr(line_of(host, text));
}

std::string Timeline::line_of(std::string_view host, std::string_view text) const {
  constexpr std::size_t host_width = 8;
  const long long micros = (agenda_.now() - Agenda::start) / std::chrono::microseconds(1);
  std::array<char, 32> time{};
  std::snprintf(time.data(), time.size(), "%5lld.%06lld  ", micros / 1'000'000, micros % 1'000'000);
  std::string line = time.data();
  line.append(host).append(host_width - std::min(host.size(), host_width) + 2, ' ');
  return line + escape(text);
}

}  // namespace seine::detail::simulation
