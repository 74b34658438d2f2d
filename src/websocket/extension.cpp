#include "extension.hpp"

#include <algorithm>
#include <utility>

#include "handshake.hpp"
#include "seine/base/text.hpp"

namespace seine::websocket::detail {
namespace {

constexpr std::string_view extension = "permessage-deflate";
constexpr int most_bits = 15;

/// One offer or answer, as it is on the wire.
struct Parameters {
  std::optional<int> server_bits = {};
  std::optional<int> client_bits = {};
  /// `client_max_window_bits` is there, with or without a value.
  bool names_client_bits = false;
  bool server_forgets = false;
  bool client_forgets = false;
};

std::optional<int> parse_bits(std::string_view text) {
  std::string digits(text);
  if (text.size() >= 2 && text.front() == '"' && text.back() == '"') {
    digits = text.substr(1, text.size() - 2);
    std::erase(digits, '\\');
  }
  for (int bits = 8; bits <= most_bits; ++bits) {
    if (digits == std::to_string(bits)) return bits;
  }
  return std::nullopt;
}

/// False if the parameter is unknown, is repeated or has a bad value.
bool add_parameter(Parameters& all, std::string_view text) {
  const std::size_t equals = text.find('=');
  const bool has_value = equals != std::string_view::npos;
  const std::string_view name = http::trim(text.substr(0, equals));
  const auto is = [&](std::string_view known) { return equals_ignoring_case(name, known); };
  const auto bits = has_value ? parse_bits(http::trim(text.substr(equals + 1))) : std::nullopt;

  if (is("server_no_context_takeover")) {
    return !has_value && !std::exchange(all.server_forgets, true);
  }
  if (is("client_no_context_takeover")) {
    return !has_value && !std::exchange(all.client_forgets, true);
  }
  if (is("server_max_window_bits")) return bits && !std::exchange(all.server_bits, bits);
  if (!is("client_max_window_bits") || (has_value && !bits)) return false;
  all.client_bits = bits;
  return !std::exchange(all.names_client_bits, true);
}

/// Nothing for another extension or bad parameters. No valid value has a semicolon in its quotes.
std::optional<Parameters> parse(std::string_view element) {
  std::size_t end = element.find(';');
  if (!equals_ignoring_case(http::trim(element.substr(0, end)), extension)) return {};
  Parameters all;
  while (end != std::string_view::npos) {
    element.remove_prefix(end + 1);
    end = element.find(';');
    if (!add_parameter(all, element.substr(0, end))) return {};
  }
  return all;
}

std::string to_string(const Parameters& all) {
  std::string text(extension);
  if (all.server_forgets) text += "; server_no_context_takeover";
  if (all.client_forgets) text += "; client_no_context_takeover";
  if (all.server_bits) text += "; server_max_window_bits=" + std::to_string(*all.server_bits);
  if (all.names_client_bits) text += "; client_max_window_bits";
  if (all.client_bits) text += '=' + std::to_string(*all.client_bits);
  return text;
}

Parameters to_parameters(const DeflateOptions& deflate) {
  const auto unless_default = [](int bits) {
    return bits < most_bits ? std::optional(bits) : std::nullopt;
  };
  return {.server_bits = unless_default(deflate.server_max_window_bits),
          .client_bits = unless_default(deflate.client_max_window_bits),
          .names_client_bits = deflate.client_max_window_bits < most_bits,
          .server_forgets = deflate.server_no_context_takeover,
          .client_forgets = deflate.client_no_context_takeover};
}

DeflateOptions stricter_of(DeflateOptions ours, const Parameters& theirs) {
  ours.server_max_window_bits =
      std::min(ours.server_max_window_bits, theirs.server_bits.value_or(most_bits));
  ours.client_max_window_bits =
      std::min(ours.client_max_window_bits, theirs.client_bits.value_or(most_bits));
  ours.server_no_context_takeover |= theirs.server_forgets;
  ours.client_no_context_takeover |= theirs.client_forgets;
  return ours;
}

bool grants(const Parameters& answer, const DeflateOptions& wanted) {
  return answer.names_client_bits == answer.client_bits.has_value() &&
         answer.server_bits.value_or(most_bits) <= wanted.server_max_window_bits &&
         (answer.server_forgets || !wanted.server_no_context_takeover);
}

}  // namespace

void offer_deflate(const DeflateOptions& wanted, http::Headers& request) {
  Parameters offer = to_parameters(wanted);
  offer.names_client_bits = true;
  request.set(extensions_header, to_string(offer));
}

std::optional<DeflateOptions> accept_deflate(const DeflateOptions& wanted,
                                             const http::Headers& request,
                                             http::Headers& response) {
  for (const std::string_view element : request.get_list(extensions_header)) {
    const std::optional<Parameters> offer = parse(element);
    if (!offer) continue;
    DeflateOptions agreed = stricter_of(wanted, *offer);
    // This client cannot be told to use a smaller window.
    if (!offer->names_client_bits) agreed.client_max_window_bits = most_bits;
    Parameters answer = to_parameters(agreed);
    if (offer->server_bits) answer.server_bits = agreed.server_max_window_bits;
    response.set(extensions_header, to_string(answer));
    return agreed;
  }
  return std::nullopt;
}

Result<std::optional<DeflateOptions>> confirm_deflate(const std::optional<DeflateOptions>& wanted,
                                                      const http::Headers& response) {
  std::optional<DeflateOptions> agreed;
  for (const std::string_view element : response.get_list(extensions_header)) {
    const std::optional<Parameters> answer = parse(element);
    if (!wanted || agreed || !answer || !grants(*answer, *wanted)) {
      return failure({Errc::handshake_failed,
                      "the server chose an extension that was not offered: " + quote(element)});
    }
    agreed = stricter_of(*wanted, *answer);
  }
  return agreed;
}

}  // namespace seine::websocket::detail
