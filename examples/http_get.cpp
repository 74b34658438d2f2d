#include <csignal>
#include <cstdio>
#include <stdexcept>
#include <string>

#include <seine/http_client/client.hpp>
#include <seine/seine.hpp>

#include "support/console.hpp"
#include "support/flags.hpp"

namespace {

namespace http = seine::http;

void check_status(const http::ResponseHead& head) {
  if (head.status < 400) return;
  throw std::runtime_error("the server answered " + std::to_string(head.status) + ' ' +
                           std::string(http::reason_phrase(head.status)));
}

// This blocks if the output is slow. The loop serves nobody else, so that is back-pressure.
void print(const seine::Bytes& piece, const seine::Channel& /*connection*/) {
  std::fwrite(piece.data(), 1, piece.size(), stdout);
  examples::flush_output();
}

}  // namespace

int main(int argc, char** argv) try {
  std::string url;
  // A download may take any time, as long as it moves.
  http::ClientOptions options{.timeout = {}, .decompress = false};
  const auto trust = [&](const std::string& file) {
    options.tls = seine::tls::ClientContext({.ca_file = file});
  };
  const auto insist = [&](const std::string&) { options.use_http2 = http::UseHttp2::always; };
  examples::parse_own_flags(
      argc, argv, "Writes the body at a URL to standard output.",
      {{"URL", "An http or https URL", [&](const std::string& value) { url = value; }},
       {"--ca", "Trust the certificates in this PEM file, and no others", trust, false},
       {.name = "--http2",
        .help = "Speak only HTTP/2, in clear text too",
        .read = insist,
        .required = false,
        .has_value = false}});
  std::signal(SIGPIPE, SIG_IGN);  // For standard output: Seine's sockets never raise it.

  seine::ManualLoop loop;
  const http::Client client(loop, options);
  loop.run_until(client.send({.url = url, .on_head = check_status, .on_body = print}));
  return 0;
} catch (const std::exception& error) {
  return examples::report_failure(argv[0], error);
}
