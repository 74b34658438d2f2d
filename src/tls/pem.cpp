#include "pem.hpp"

#include <openssl/pem.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>

#include "seine/base/error.hpp"
#include "seine/base/text.hpp"

namespace seine::tls::detail {
namespace {

constexpr std::size_t max_file_size = std::size_t{16} << 20;
constexpr std::string_view dashes = "-----";
constexpr std::string_view begin_mark = "-----BEGIN ";
constexpr std::string_view end_mark = "-----END ";

struct CloseFile {
  void operator()(std::FILE* file) const noexcept { (void)std::fclose(file); }
};

/// `block` as OpenSSL wants it: no indent, and each line ends with LF. The BIO wipes its memory.
Owned<BIO> tidy(std::string_view block) {
  Owned<BIO> bio(BIO_new(BIO_s_secmem()));
  require(bio != nullptr);
  bool after_header = false;
  while (!block.empty()) {
    block.remove_prefix(block.find_first_not_of(" \t\r\n"));
    const std::string_view line = block.substr(0, block.find_first_of("\r\n"));
    block.remove_prefix(line.size());
    // The one empty line that means something follows the headers of an old encrypted key.
    const bool is_header = line.contains(':');
    if (std::exchange(after_header, is_header) && !is_header)
      require(BIO_puts(bio.get(), "\n") > 0);
    require(BIO_write(bio.get(), line.data(), static_cast<int>(line.size())) > 0);
    require(BIO_puts(bio.get(), "\n") > 0);
  }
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
    if (before > max_file_size) reject("it is larger than 16 MiB");
    text_.resize(before + step);
    count = std::fread(text_.data() + before, 1, step, file.get());
    if (std::ferror(file.get()) != 0) raise_errno();
    text_.resize(before + count);
  }
}

void PemFile::reject(const std::string& cause) const {
  ERR_clear_error();
  Error(Errc::invalid_option, name_ + ": " + cause).raise();
}

std::vector<PemFile::Block> PemFile::blocks() const {
  std::vector<Block> found;
  std::string_view rest = text_;
  while (rest.contains(begin_mark)) {
    rest.remove_prefix(rest.find(begin_mark));
    std::string_view label = rest.substr(begin_mark.size());
    label = label.substr(0, label.find(dashes));
    const std::string end = std::string(end_mark).append(label).append(dashes);
    const std::size_t end_at = rest.find(end);
    if (end_at == std::string_view::npos || rest.find(begin_mark, 1) < end_at) {
      reject("the block " + quote(label) + " has no END line");
    }
    found.push_back({.label = label, .text = rest.substr(0, end_at + end.size())});
    rest.remove_prefix(found.back().text.size());
  }
  if (found.empty()) {
    reject(text_.empty() ? "it is empty" : "it is not PEM: no line begins with -----BEGIN");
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
        PEM_read_bio_X509_AUX(tidy(block.text).get(), nullptr, &give_password, &none));
    if (!found.back()) {
      reject("certificate " + std::to_string(found.size()) + " is damaged: " + take_error_text());
    }
  }
  if (found.empty()) reject("it holds no certificate");
  return found;
}

Owned<EVP_PKEY> PemFile::key(const std::string& password) const {
  for (const Block& block : blocks()) {
    if (!block.label.ends_with("PRIVATE KEY")) continue;
    PasswordRequest request{.password = password};
    clear_errors();
    Owned<EVP_PKEY> found(
        PEM_read_bio_PrivateKey(tidy(block.text).get(), nullptr, &give_password, &request));
    if (found) return found;
    if (!request.asked) reject("the key is damaged or of an unknown kind: " + take_error_text());
    reject(password.empty() ? "the key is encrypted, and option key_password is empty"
                            : "option key_password does not decrypt the key");
  }
  reject("it holds no private key");
}

}  // namespace seine::tls::detail
