#include "codings.hpp"

#include <algorithm>
#include <array>
#include <vector>

#include "ascii.hpp"
#include "seine/http/compression.hpp"

namespace seine::http {
namespace {

using compress::Format;
using detail::take_part;

struct Coding {
  std::string_view name;
  Format format;
};

constexpr auto codings = std::to_array<Coding>({
    {"gzip", Format::gzip},
    {"deflate", Format::deflate},
    {"br", Format::brotli},
    {"zstd", Format::zstd},
    {"x-gzip", Format::gzip},
});

constexpr auto other_compressible_types = std::to_array<std::string_view>({
    "application/javascript",
    "application/json",
    "application/wasm",
    "application/x-javascript",
    "application/x-ndjson",
    "application/xml",
    "application/yaml",
    "font/otf",
    "font/ttf",
    "image/bmp",
    "image/vnd.microsoft.icon",
    "image/x-icon",
});

/// The weight in `parameters`, in thousandths. A broken one accepts nothing.
int parse_weight(std::string_view parameters) noexcept {
  if (trim(parameters).empty()) return 1000;
  if (!equals_ignoring_case(trim(take_part(parameters, '=')), "q")) return 0;
  std::string_view fraction = trim(parameters);
  const std::string_view whole = take_part(fraction, '.');
  if (!fraction.empty() && !detail::parse_saturating(fraction)) return 0;
  if (whole == "1") return 1000;
  if (whole != "0" && !whole.empty()) return 0;
  int weight = 0;
  for (std::size_t i = 0; i < 3; ++i) {
    weight = weight * 10 + (i < fraction.size() ? fraction[i] - '0' : 0);
  }
  return weight;
}

/// The weight of the first element whose name `matches`, or else that of `*`.
template <class F>
int weight_of(const std::vector<std::string_view>& accepted, F matches) {
  int others = 0;
  for (std::string_view element : accepted) {
    const std::string_view name = trim(take_part(element, ';'));
    if (matches(name)) return parse_weight(element);
    if (name == "*") others = parse_weight(element);
  }
  return others;
}

}  // namespace

bool is_compressible(std::string_view content_type) noexcept {
  const std::string_view type = trim(take_part(content_type, ';'));
  const std::string_view suffix = type.substr(std::min(type.rfind('+'), type.size()));
  return detail::starts_ignoring_case(type, "text/") || equals_ignoring_case(suffix, "+json") ||
         equals_ignoring_case(suffix, "+xml") ||
         std::ranges::any_of(other_compressible_types, [type](std::string_view other) {
           return equals_ignoring_case(type, other);
         });
}

std::string_view detail::coding_name(Format format) noexcept {
  const auto* found = std::ranges::find(codings, format, &Coding::format);
  return found == codings.end() ? "" : found->name;
}

std::optional<Format> detail::format_named(std::string_view coding) noexcept {
  for (const auto& [name, format] : codings) {
    if (equals_ignoring_case(coding, name)) return format;
  }
  return std::nullopt;
}

const compress::CompressOptions* detail::choose_coding(
    const Headers& request, std::span<const compress::CompressOptions> offers) {
  const std::vector<std::string_view> accepted = request.get_list("accept-encoding");
  if (accepted.empty()) return nullptr;
  const int plain = weight_of(
      accepted, [](std::string_view name) { return equals_ignoring_case(name, "identity"); });
  // A coding wins a tie with no coding.
  int to_beat = std::max(plain - 1, 0);
  const compress::CompressOptions* best = nullptr;
  for (const compress::CompressOptions& offer : offers) {
    const int weight = weight_of(
        accepted, [&](std::string_view name) { return format_named(name) == offer.format; });
    if (weight > to_beat) {
      best = &offer;
      to_beat = weight;
    }
  }
  return best;
}

}  // namespace seine::http
