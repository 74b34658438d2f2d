#include <seine/codec/proxy_protocol.hpp>

#include "fuzz/harness/connection.hpp"
#include "fuzz/harness/target.hpp"

namespace seine::fuzz {
namespace {

/// What the header at the front of `bytes` says of its own size.
std::size_t header_size(std::string_view bytes, int version) {
  if (version == 1) return bytes.find("\r\n") + 2;
  return 16U + Bytes::copy_of(bytes).peek<std::uint16_t>(14);
}

}  // namespace

bool proxy_protocol(Input& input) {
  const ProxyProtocolDecoderOptions options{.max_size = input.pick({300, 107})};
  const Application application{.takes_errors = !input.flag()};
  const Initializer decoder = [&](Pipeline& p) { p.add_last<ProxyProtocolDecoder>(options); };
  const std::string_view bytes = input.payload();
  const Outcome outcome = outcome_of(decoder, whole(bytes), application);
  require_same(outcome, outcome_of(decoder, input.cut(bytes), application));

  const auto* header = outcome.find<ProxyHeader>();
  if (!header) {
    require(outcome.entries.size() == (bytes.empty() ? 0U : 1U) && !outcome.find<Joined>(),
            "without a header, there is one error and nothing else");
    return false;
  }
  const std::size_t size = header_size(bytes, header->version);
  require(size <= (header->version == 1 ? 107 : options.max_size), "max_size holds");
  const auto* rest = outcome.find<Joined>();
  require_equal(rest ? rest->bytes : "", bytes.substr(size), "what follows the header passes on");

  // A header without addresses has only one form in each version.
  ProxyHeader expected = *header;
  expected.is_local = header->version == 2 && !header->source;
  const Outcome again = outcome_of([](Pipeline& p) { p.add_last<ProxyProtocolDecoder>(); },
                                   whole(header->encode().value().view()));
  require(again.entries.size() == 1 && !again.has_error() && *again.find<ProxyHeader>() == expected,
          "a header comes back from its encoding");
  return true;
}

}  // namespace seine::fuzz
