#pragma once

#include <string>

#include "support/temporary_folder.hpp"

namespace seine::test {

/// The paths of a certificate and its key, in PEM.
struct Identity {
  std::string certificate;
  std::string key;
};

struct CertificateRequest {
  std::string common_name = "localhost";
  /// The alternative names, as OpenSSL writes them. There may be none.
  std::string names = "DNS:localhost,IP:127.0.0.1,IP:::1";
  bool is_ca = false;
  bool expired = false;
};

/// A new CA, and a certificate from it for `localhost`, `127.0.0.1` and `::1`. The files go with
/// it. Only in a build with TLS.
///
///     const Certificates files;
///     tls::ServerContext server({.certificate_file = files.certificate, .key_file = files.key});
///     tls::ClientContext client({.ca_file = files.ca});
class Certificates {
 public:
  Certificates();

  /// Another certificate, from the CA or else from `issuer`.
  Identity issue(const CertificateRequest& request, const Identity* issuer = nullptr);

  /// The contents of a file.
  static std::string read(const std::string& path);

  TemporaryFolder folder;
  std::string ca;
  std::string certificate;
  std::string key;

 private:
  Identity sign(const CertificateRequest& request, const Identity* issuer);

  Identity authority_;
  long serial_ = 0;
};

}  // namespace seine::test
