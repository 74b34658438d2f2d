#include "pem.hpp"

#include <openssl/pem.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <utility>

#include "seine/base/error.hpp"
#include "seine/base/text.hpp"

namespace seine::tls::detail {
namespace {

constexpr std::size_t max_file_size = std::size_t{16} << 20;
constexpr std::string_view dashes = "-----";
constexpr std::string_view begin_mark = "-----BEGIN ";
constexpr std::string_view end_mark = "-----END ";
constexpr std::size_t npos = std::string_view::npos;

std::string mark_line(std::string_view mark, std::string_view label) {
  return std::string(mark).append(label).append(dashes);
}

struct CloseFile {
  void operator()(std::FILE* file) const noexcept { (void)std::fclose(file); }
};

/// Where the next block begins: at the start of `text` or of a line, but for what an editor or a
/// shell puts there. One that is commented out must not count, or a disabled CA would be trusted.
std::size_t find_block(std::string_view text) {
  constexpr std::string_view indent_quotes_and_bom = " \t\"'\xEF\xBB\xBF\xFE\xFF";
  for (std::size_t at = text.find(begin_mark); at != npos; at = text.find(begin_mark, at + 1)) {
    const std::size_t before = text.substr(0, at).find_last_not_of(indent_quotes_and_bom);
    if (before == npos || text[before] == '\n' || text[before] == '\r') return at;
  }
  return npos;
}

/// A block as OpenSSL wants it: no indent, and each line ends with LF. The BIO wipes its memory.
Owned<BIO> tidy(std::string_view label, std::string_view body) {
  Owned<BIO> bio(BIO_new(BIO_s_secmem()));
  require(bio != nullptr);
  const auto put = [&](std::string_view text) {
    require(BIO_write(bio.get(), text.data(), static_cast<int>(text.size())) > 0);
  };
  put(mark_line(begin_mark, label) + '\n');
  bool after_header = false;
  for (std::size_t at = 0; (at = body.find_first_not_of(" \t\r\n", at)) != npos;) {
    const std::string_view line = body.substr(at, body.find_first_of("\r\n", at) - at);
    at += line.size();
    // The one empty line that means something follows the headers of an old encrypted key.
    const bool is_header = line.contains(':');
    if (std::exchange(after_header, is_header) && !is_header) put("\n");
    put(line);
    put("\n");
  }
  put(mark_line(end_mark, label) + '\n');
  return bio;
}

struct PasswordRequest {
  std::string_view password;
  bool asked = false;
};

/// Without a callback, OpenSSL would prompt on the terminal.
int give_password(char* buffer, int size, int /*writing*/, void* argument) {
  auto& request = *static_cast<PasswordRequest*>(argument);
  request.asked = true;
  if (request.password.empty() || std::cmp_greater(request.password.size(), size)) return -1;
  std::ranges::copy(request.password, buffer);
  return static_cast<int>(request.password.size());
}

}  // namespace

PemFile::PemFile(std::string_view option, const std::string& path)
    : name_(std::string(option) + ' ' + path) {
  if (path.empty()) {
    Error(Errc::invalid_option, "option " + std::string(option) + " is empty").raise();
  }
  read(path);
  // PEM is ASCII, so this is all that UTF-16 needs. PowerShell writes that.
  std::erase(text_, '\0');
}

PemFile::~PemFile() { OPENSSL_cleanse(text_.data(), text_.size()); }

void PemFile::read(const std::string& path) {
  const auto raise_errno = [this] {
    Error(std::error_code(errno, std::generic_category())).with_context(name_).raise();
  };
  const std::unique_ptr<std::FILE, CloseFile> file(std::fopen(path.c_str(), "rbe"));
  if (!file) raise_errno();
  constexpr std::size_t step = std::size_t{16} << 10;
  for (std::size_t count = step; count == step;) {
    const std::size_t before = text_.size();
    text_.resize(before + step);
    count = std::fread(text_.data() + before, 1, step, file.get());
    if (std::ferror(file.get()) != 0) raise_errno();
    text_.resize(before + count);
    if (text_.size() > max_file_size) reject("it is larger than 16 MiB");
  }
}

void PemFile::reject(const std::string& cause) const {
  ERR_clear_error();
  Error(Errc::invalid_option, name_ + ": " + cause).raise();
}

void PemFile::reject_for_lack_of(const std::string& wanted) const {
  reject("it holds no " + wanted + ": its first block is " + quote(blocks().front().label));
}

std::vector<PemFile::Block> PemFile::blocks() const {
  std::vector<Block> found;
  std::string_view rest = text_;
  for (std::size_t at = find_block(rest); at != npos; at = find_block(rest)) {
    rest.remove_prefix(at + begin_mark.size());
    const std::string_view label = rest.substr(0, rest.find(dashes));
    rest.remove_prefix(std::min(rest.size(), label.size() + dashes.size()));
    const std::string end = mark_line(end_mark, label);
    const std::size_t end_at = rest.find(end);
    if (end_at == npos || rest.find(begin_mark) < end_at) {
      reject("the block " + quote(label) + " has no END line");
    }
    found.push_back({.label = label, .body = rest.substr(0, end_at)});
    rest.remove_prefix(end_at + end.size());
  }
  if (text_.empty()) reject("it is empty");
  if (found.empty()) {
    reject("it is not PEM: no line begins with -----BEGIN; convert DER or PKCS #12 with openssl");
  }
  return found;
}

std::vector<Owned<X509>> PemFile::certificates() const {
  std::vector<Owned<X509>> found;
  for (const Block& block : blocks()) {
    if (!block.label.ends_with("CERTIFICATE")) continue;
    PasswordRequest none;
    clear_errors();
    found.emplace_back(
        PEM_read_bio_X509_AUX(tidy(block.label, block.body).get(), nullptr, &give_password, &none));
    if (!found.back()) {
      reject("certificate " + std::to_string(found.size()) + " is damaged: " + take_error_text());
    }
  }
  if (found.empty()) reject_for_lack_of("certificate");
  return found;
}

Owned<EVP_PKEY> PemFile::key(const std::string& password) const {
  for (const Block& block : blocks()) {
    if (!block.label.ends_with("PRIVATE KEY")) continue;
    PasswordRequest request{.password = password};
    clear_errors();
    Owned<EVP_PKEY> found(PEM_read_bio_PrivateKey(tidy(block.label, block.body).get(), nullptr,
                                                  &give_password, &request));
    if (found) return found;
    if (!request.asked) reject("the key is damaged or of an unknown kind: " + take_error_text());
    reject(password.empty() ? "the key is encrypted, and option key_password is empty"
                            : "option key_password does not decrypt the key, unless its cipher is "
                              "one that OpenSSL has retired, such as DES or RC2");
  }
  reject_for_lack_of("private key");
}

}  // namespace seine::tls::detail
