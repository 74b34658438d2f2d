// The ClientHello, beside what OpenSSL finds in it, and files of PEM.

#include <algorithm>

#include <seine/tls/handler.hpp>

#include "fuzz/harness/connection.hpp"
#include "fuzz/harness/target.hpp"
#include "support/certificates.hpp"
#include "tls/pem.hpp"

namespace seine::fuzz {
namespace {

using tls::detail::as_text;
using tls::detail::Owned;

const test::Certificates& certificates() {
  static const test::Certificates files;
  return files;
}

/// The bodies of two extensions.
struct Hello {
  std::string names;
  std::string protocols;
};

/// What OpenSSL makes of `wire`. It stops before any cryptography.
std::optional<Hello> read_with_openssl(std::string_view wire) {
  static const Owned<SSL_CTX> context(SSL_CTX_new(TLS_server_method()));
  std::optional<Hello> hello;
  const auto note = [](SSL* ssl, int* /*alert*/, void* into) -> int {
    const auto extension = [ssl](unsigned type) {
      const unsigned char* body = nullptr;
      std::size_t size = 0;
      SSL_client_hello_get0_ext(ssl, type, &body, &size);
      return std::string(as_text(body, size));
    };
    *static_cast<std::optional<Hello>*>(into) = {
        .names = extension(TLSEXT_TYPE_server_name),
        .protocols = extension(TLSEXT_TYPE_application_layer_protocol_negotiation)};
    return SSL_CLIENT_HELLO_ERROR;
  };
  SSL_CTX_set_client_hello_cb(context.get(), note, &hello);
  const Owned<SSL> ssl(SSL_new(context.get()));
  SSL_set_bio(ssl.get(), BIO_new_mem_buf(wire.data(), static_cast<int>(wire.size())),
              BIO_new(BIO_s_null()));
  SSL_accept(ssl.get());
  ERR_clear_error();
  return hello;
}

struct Greeting : Outcome {
  /// What the chooser of the context was asked for.
  std::optional<std::string> name;

  [[nodiscard]] bool has_server_hello() const {
    return sent.size() > 5 && sent[0] == '\x16' && sent[5] == '\x02';
  }
};

Greeting greet(const tls::ServerHandlerOptions& options, const Reads& reads) {
  static const tls::ServerContext context({.certificate_file = certificates().certificate,
                                           .key_file = certificates().key,
                                           .alpn = {"h2", "http/1.1"}});
  std::optional<std::string> name;
  const tls::ContextChooser choose = [&](std::string_view asked) {
    require(!std::exchange(name, std::string(asked)), "the chooser is asked once");
    return asked.starts_with("no") ? std::nullopt : std::optional(context);
  };
  Outcome outcome =
      outcome_of([&](Pipeline& p) { p.add_last<tls::ServerHandler>(choose, options); }, reads);
  return {std::move(outcome), name};
}

/// Only TLS 1.2 shows the choice in the clear.
void check_protocol(std::string_view sent, std::string_view offers) {
  using namespace std::string_view_literals;
  const bool has_new = sent.contains("\0\x10\0\5\0\3\2h2"sv);
  const bool has_old = sent.contains("\0\x10\0\x0b\0\x09\x08http/1.1"sv);
  std::vector<std::string_view> offered;
  for (std::size_t at = 2; at < offers.size(); at += offered.back().size() + 1) {
    offered.push_back(offers.substr(at + 1, static_cast<unsigned char>(offers[at])));
  }
  const bool offers_new = std::ranges::count(offered, "h2") > 0;
  require(!has_new || offers_new, "the protocol is one that was offered");
  require(!has_old || (!offers_new && std::ranges::count(offered, "http/1.1") > 0),
          "the protocol is the best that was offered");
}

/// The text between the two marks of a generated file.
std::string body_of(const std::string& path) {
  const std::string text = test::Certificates::read(path);
  std::string_view rest = text;
  take_until(rest, "\n");
  return std::string(take_until(rest, "\n-----"));
}

struct Loaded {
  std::size_t certificates = 0;
  bool has_key = false;

  bool operator==(const Loaded&) const = default;
};

Loaded load(std::string_view text) {
  const tls::detail::PemFile file("file",
                                  replace_file(certificates().folder.path("input.pem"), text));
  const auto succeeds = [](auto step) {
    try {
      step();
      return true;
    } catch (const Exception& refusal) {
      require(refusal.error() == Errc::invalid_option, "a refusal has its documented code");
      return false;
    }
  };
  Loaded loaded;
  succeeds([&] { loaded.certificates = file.certificates().size(); });
  loaded.has_key = succeeds([&] { (void)file.key(""); });
  return loaded;
}

}  // namespace

bool tls_hello(Input& input) {
  const tls::ServerHandlerOptions options{.max_client_hello = input.pick({600, 60}),
                                          .allow_plaintext = input.flag()};
  const std::string_view wire = input.payload();
  const Greeting greeting = greet(options, whole(wire));
  const Greeting in_chunks = greet(options, input.cut(wire));
  require_equal(greeting.text(), in_chunks.text(), "chunks change nothing that is read");
  require(greeting.name == in_chunks.name, "chunks do not change the server name");
  // An error in what follows the hello, in the same read, comes before any reply.
  require(in_chunks.has_server_hello() || !greeting.has_server_hello(), "nor lose the reply");
  greeting.require_nothing_after_an_error();

  if (greeting.find<tls::PlaintextDetected>()) {
    require(options.allow_plaintext && wire[0] != '\x16', "only plain text passes as such");
    require_equal(greeting.find<Joined>()->bytes, wire, "plain text passes as it came");
    return true;
  }
  require(greeting.entries.size() == 1 && greeting.has_error(),
          "without a handshake, there is one error and nothing else");
  if (!greeting.name) return false;
  require(greeting.name->size() <= 253 && !greeting.name->contains("..") &&
              greeting.name->find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-_.") ==
                  std::string::npos,
          "a server name is safe in a path");
  if (!greeting.has_server_hello()) return false;

  const std::optional<Hello> hello = read_with_openssl(wire.substr(0, options.max_client_hello));
  require(hello.has_value(), "the hello lies within max_client_hello");
  constexpr std::size_t before_name = 5;
  std::string name = lower_case(hello->names.substr(std::min(before_name, hello->names.size())));
  if (Address::parse(name, 0)) name.clear();
  if (name.ends_with('.')) name.pop_back();
  require_equal(*greeting.name, name, "the context is for the name that OpenSSL sees");
  check_protocol(greeting.sent, hello->protocols);
  return true;
}

/// `$CERTIFICATE` and `$KEY` stand for the Base64 of generated ones.
bool pem_files(Input& input) {
  static const std::string certificate = body_of(certificates().certificate);
  static const std::string key = body_of(certificates().key);
  const std::string text =
      replace_all(replace_all(input.payload(), "$CERTIFICATE", certificate), "$KEY", key);
  const Loaded loaded = load(text);

  const std::string plain = replace_all(replace_all(text, {"\0", 1}, ""), "\r", "\n");
  std::string commented;
  for (std::string_view rest = plain; !rest.empty();) {
    commented.append("# ").append(take_until(rest, "\n")).append("\n");
  }
  require(load(commented) == Loaded{}, "a block that is commented out does not count");
  if (loaded == Loaded{}) return false;
  require(load(replace_all(plain, "\n", "\r\n")) == loaded, "the ends of lines do not matter");
  return true;
}

}  // namespace seine::fuzz
