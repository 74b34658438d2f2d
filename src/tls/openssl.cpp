#include "openssl.hpp"

#include "seine/base/error.hpp"

namespace seine::tls::detail {

std::string take_error_text() {
  const char* const reason = ERR_reason_error_string(ERR_peek_error());
  ERR_clear_error();
  return reason ? reason : "OpenSSL gave no reason";
}

void require(bool succeeded) {
  if (!succeeded) Error(Errc::tls_error, "OpenSSL: " + take_error_text()).raise();
}

bool has_expired(const X509* certificate) noexcept {
  return certificate && X509_cmp_current_time(X509_get0_notAfter(certificate)) <= 0;
}

}  // namespace seine::tls::detail
