#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "openssl.hpp"

namespace seine::tls::detail {

/// The blocks of a PEM file, whatever is around them and however its lines end.
///
/// Each call throws an error that names the option, the file and the cause.
class PemFile {
 public:
  PemFile(std::string_view option, const std::string& path);
  PemFile(const PemFile&) = delete;
  PemFile& operator=(const PemFile&) = delete;
  ~PemFile();

  /// At least one.
  [[nodiscard]] std::vector<Owned<X509>> certificates() const;
  [[nodiscard]] Owned<EVP_PKEY> key(const std::string& password) const;

  [[nodiscard]] const std::string& name() const noexcept { return name_; }
  [[noreturn]] void reject(const std::string& cause) const;

 private:
  struct Block {
    std::string_view label;
    std::string_view body;
  };

  void read(const std::string& path);
  [[nodiscard]] std::vector<Block> blocks() const;
  [[noreturn]] void reject_for_lack_of(const std::string& wanted) const;

  std::string name_;
  std::string text_;
};

}  // namespace seine::tls::detail
