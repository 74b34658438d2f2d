#include "support/certificates.hpp"

#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include <memory>
#include <sstream>
#include <stdexcept>

namespace seine::test {
namespace {

struct Free {
  void operator()(BIO* bio) const { BIO_free(bio); }
  void operator()(EVP_PKEY* key) const { EVP_PKEY_free(key); }
  void operator()(X509* certificate) const { X509_free(certificate); }
  void operator()(X509_EXTENSION* extension) const { X509_EXTENSION_free(extension); }
};

void check(bool succeeded) {
  if (!succeeded) throw std::runtime_error("OpenSSL could not make a certificate");
}

template <class T>
std::unique_ptr<T, Free> own(T* object) {
  check(object != nullptr);
  return std::unique_ptr<T, Free>(object);
}

auto open_file(const std::string& path, const char* mode) {
  return own(BIO_new_file(path.c_str(), mode));
}

}  // namespace

Certificates::Certificates() {
  authority_ =
      sign({.common_name = "CA of " + folder.path("").substr(folder.path("").size() - 7, 6),
            .names = "",
            .is_ca = true},
           nullptr);
  const Identity server = issue({});
  ca = authority_.certificate;
  certificate = server.certificate;
  key = server.key;
}

Identity Certificates::issue(const CertificateRequest& request, const Identity* issuer) {
  return sign(request, issuer ? issuer : &authority_);
}

std::string Certificates::read(const std::string& path) {
  return (std::ostringstream() << std::ifstream(path, std::ios::binary).rdbuf()).str();
}

Identity Certificates::sign(const CertificateRequest& request, const Identity* issuer) {
  const auto new_key = own(EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256"));
  const auto made = own(X509_new());
  std::unique_ptr<X509, Free> parent;
  std::unique_ptr<EVP_PKEY, Free> parent_key;
  if (issuer) {
    parent = own(
        PEM_read_bio_X509(open_file(issuer->certificate, "r").get(), nullptr, nullptr, nullptr));
    parent_key =
        own(PEM_read_bio_PrivateKey(open_file(issuer->key, "r").get(), nullptr, nullptr, nullptr));
  }
  X509* const signer = issuer ? parent.get() : made.get();

  X509_set_version(made.get(), X509_VERSION_3);
  ASN1_INTEGER_set(X509_get_serialNumber(made.get()), ++serial_);
  // Fixed dates, so that those made in a simulation are the same in every run.
  ASN1_TIME_set_string_X509(X509_getm_notBefore(made.get()), "20200101000000Z");
  ASN1_TIME_set_string_X509(X509_getm_notAfter(made.get()),
                            request.expired ? "20210101000000Z" : "21200101000000Z");
  X509_set_pubkey(made.get(), new_key.get());
  const auto* name = reinterpret_cast<const unsigned char*>(request.common_name.c_str());
  check(X509_NAME_add_entry_by_txt(X509_get_subject_name(made.get()), "CN", MBSTRING_UTF8, name, -1,
                                   -1, 0) == 1);
  X509_set_issuer_name(made.get(), X509_get_subject_name(signer));

  X509V3_CTX context{};
  X509V3_set_ctx(&context, signer, made.get(), nullptr, nullptr, 0);
  const auto extend = [&](int id, const std::string& value) {
    X509_add_ext(made.get(), own(X509V3_EXT_conf_nid(nullptr, &context, id, value.c_str())).get(),
                 -1);
  };
  extend(NID_basic_constraints, request.is_ca ? "critical,CA:TRUE" : "CA:FALSE");
  extend(NID_key_usage, request.is_ca ? "critical,keyCertSign" : "digitalSignature");
  extend(NID_subject_key_identifier, "hash");
  if (issuer) extend(NID_authority_key_identifier, "keyid");
  if (!request.names.empty()) extend(NID_subject_alt_name, request.names);
  check(X509_sign(made.get(), issuer ? parent_key.get() : new_key.get(), EVP_sha256()) > 0);

  const std::string stem = folder.path(std::to_string(serial_));
  Identity files{.certificate = stem + ".pem", .key = stem + ".key"};
  check(PEM_write_bio_X509(open_file(files.certificate, "w").get(), made.get()) == 1);
  check(PEM_write_bio_PrivateKey(open_file(files.key, "w").get(), new_key.get(), nullptr, nullptr,
                                 0, nullptr, nullptr) == 1);
  return files;
}

}  // namespace seine::test
