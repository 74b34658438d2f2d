// PEM files, options and reloading.

#include <openssl/pem.h>

#include "rig.hpp"

namespace seine::test {
namespace {

std::string failure_of(const tls::ServerContextOptions& options) {
  return error_of([&] { (void)tls::ServerContext(options); }).message();
}

std::string with_line_ends(std::string_view text, std::string_view end) {
  std::string changed;
  for (const char c : text) c == '\n' ? changed += end : changed += c;
  return changed;
}

/// The shared key, as PKCS #8 or in OpenSSL's old format with headers.
std::string encrypted_key(const TemporaryFolder& folder, bool old_format) {
  const std::string path = folder.path("encrypted.key");
  BIO* const in = BIO_new_file(files().key.c_str(), "r");
  BIO* const out = BIO_new_file(path.c_str(), "w");
  EVP_PKEY* const key = PEM_read_bio_PrivateKey(in, nullptr, nullptr, nullptr);
  std::string password = "open sesame";
  const auto write = old_format ? &PEM_write_bio_PrivateKey_traditional : &PEM_write_bio_PrivateKey;
  EXPECT_EQ(write(out, key, EVP_aes_128_cbc(), nullptr, 0, nullptr, password.data()), 1);
  EVP_PKEY_free(key);
  BIO_free(in);
  BIO_free(out);
  return Certificates::read(path);
}

TEST(TlsPem, LoadsKeyAndChainFromOneFileInAnyOrderAndDress) {
  Certificates own;
  const Identity middle = own.issue({.common_name = "middle", .names = "", .is_ca = true});
  const Identity leaf = own.issue({}, &middle);
  const auto client = client_context({.ca_file = own.ca});
  std::array parts{Certificates::read(leaf.certificate), Certificates::read(middle.certificate),
                   Certificates::read(leaf.key)};
  std::ranges::sort(parts);
  constexpr std::array line_ends{"\n", "\r\n", "\r", " \n\n  "};
  std::size_t round = 0;
  do {
    const std::string text = "\xEF\xBB\xBF" + parts[0] + "Bag Attributes\nsubject=CN = x\n" +
                             parts[1].substr(0, parts[1].size() - 1) + parts[2];
    const std::string path =
        own.folder.write("all.pem", with_line_ends(text, line_ends[round++ % line_ends.size()]));
    const Pair pair(serving(tls::ServerContext({.certificate_file = path})), calling(client));
    EXPECT_TRUE(pair.client.handshake) << round << pair.client.error();
  } while (std::ranges::next_permutation(parts).found);
}

TEST(TlsPem, LoadsWhatShellsAndWebFormsMakeOfAFile) {
  const TemporaryFolder folder;
  const std::string text =
      Certificates::read(files().certificate) + Certificates::read(files().key);
  std::string utf16 = "\xFF\xFE";
  for (const char c : with_line_ends(text, "\r\n")) utf16 += {c, '\0'};
  for (const std::string& changed :
       {utf16, with_line_ends(text, " "), with_line_ends(text, ""), '"' + text + '"'}) {
    const std::string path = folder.write("all.pem", changed);
    EXPECT_TRUE(Pair(serving(tls::ServerContext({.certificate_file = path}))).client.handshake);
  }
}

TEST(TlsPem, ACertificateThatIsCommentedOutIsNotTrusted) {
  const Certificates other;
  const std::string ca = Certificates::read(files().ca);
  const std::string rest =
      "\nEach starts with -----BEGIN CERTIFICATE-----.\n" + Certificates::read(other.ca);
  for (const std::string& disabled : {'#' + ca, "# " + with_line_ends(ca, "\n# ")}) {
    const auto client = client_context({.ca_file = other.folder.write("ca.pem", disabled + rest)});
    EXPECT_THAT(Pair(serving(), calling(client)).client.error(), HasSubstr("unknown CA"));
  }
}

TEST(TlsPem, OpensAnEncryptedKeyAndNeverPrompts) {
  const TemporaryFolder folder;
  for (const bool old_format : {false, true}) {
    tls::ServerContextOptions options{
        .certificate_file = files().certificate,
        .key_file = folder.write("key", with_line_ends(encrypted_key(folder, old_format), "\r\n"))};
    EXPECT_THAT(failure_of(options), HasSubstr("encrypted, and option key_password is empty"));
    options.key_password = "wrong";
    EXPECT_THAT(failure_of(options), HasSubstr("does not decrypt"));
    options.key_password = "open sesame";
    EXPECT_TRUE(Pair(serving(tls::ServerContext(options))).client.handshake);
  }
}

TEST(TlsPem, AnErrorNamesTheFileAndTheCause) {
  const Certificates other;
  const std::string missing = other.folder.path("missing.pem");
  EXPECT_EQ(failure_of({.certificate_file = missing}),
            "certificate_file " + missing + ": no such file or directory");
  EXPECT_EQ(error_of([&] { (void)tls::ClientContext({.ca_file = missing}); }).message(),
            "ca_file " + missing + ": no such file or directory");
  EXPECT_EQ(failure_of({.certificate_file = files().certificate, .key_file = other.key}),
            "key_file " + other.key + ": the key does not match any certificate in " +
                "certificate_file " + files().certificate);
  EXPECT_THAT(failure_of({.certificate_file = other.folder.path("")}), HasSubstr("a directory"));

  const std::string whole = Certificates::read(other.certificate);
  const std::map<std::string, std::string> causes{
      {"", "it is empty"},
      {"\x30\x82\x01", "it is not PEM"},
      {whole, "it holds no private key"},
      {Certificates::read(other.key), "no certificate: its first block is \"PRIVATE KEY\""},
      {whole.substr(0, 100) + whole, "has no END line"},
      {std::string(whole).erase(40, 130), "certificate 1 is damaged"}};
  for (const auto& [contents, cause] : causes) {
    const std::string path = other.folder.write("bad.pem", contents);
    EXPECT_THAT(failure_of({.certificate_file = path}),
                ::testing::AllOf(HasSubstr(path), HasSubstr(cause)));
  }
}

TEST(TlsContext, AnErrorNamesTheOption) {
  EXPECT_EQ(failure_of({}), "option certificate_file is empty");
  EXPECT_THAT(failure_of({.alpn = {""}}), HasSubstr("option alpn"));
  EXPECT_THAT(failure_of({.client_certificate_optional = true}), HasSubstr("client_ca_file"));
  EXPECT_THAT(failure_of({.ciphers = "nonsense"}), HasSubstr("option ciphers"));
  EXPECT_THAT(failure_of({.session_lifetime = std::chrono::years(1)}), HasSubstr("lifetime"));
  EXPECT_THAT(
      failure_of({.min_version = tls::Version::tls_1_3, .max_version = tls::Version::tls_1_2}),
      HasSubstr("min_version"));
}

[[noreturn]] void use_tls_late_in_an_exit() {
  // It runs after whatever OpenSSL registers, as does the destructor of an earlier static.
  (void)std::atexit([] {
    const tls::ClientHandler late(tls::ClientContext({.insecure_skip_verify = true}), "localhost");
    std::_Exit(0);
  });
  const tls::ClientContext first({.insecure_skip_verify = true});
  std::exit(1);
}

TEST(TlsContextDeathTest, TheLoopsOfAStaticGroupCanUseTlsWhileTheProgramExits) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(use_tls_late_in_an_exit(), ::testing::ExitedWithCode(0), "");
}

TEST(TlsContext, AReloadChangesNewHandshakesAloneAndAFailedOneNothing) {
  Certificates own;
  const tls::ServerContext server({.certificate_file = own.certificate, .key_file = own.key});
  const auto connect = [&] {
    return Pair(serving(server), calling(client_context({.ca_file = own.ca})));
  };
  Pair before = connect();
  const Identity renewed = own.issue({.common_name = "renewed"});
  std::filesystem::rename(renewed.certificate, own.certificate);
  EXPECT_THAT(error_of([&] { server.reload(); }).message(), HasSubstr("does not match"));
  EXPECT_EQ(connect().client.handshake.value().peer_subject, "CN=localhost");
  std::filesystem::rename(renewed.key, own.key);
  server.reload();
  EXPECT_EQ(connect().client.handshake.value().peer_subject, "CN=renewed");
  before.client.write("still here");
  before.run();
  EXPECT_EQ(before.server.data, "still here");
}

}  // namespace
}  // namespace seine::test
