#include <gmock/gmock.h>

#include "support/backend_test.hpp"

namespace seine::test {
namespace {

using ::testing::HasSubstr;

TEST(Endpoint, ReadsWhatPeopleType) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"[::1]:80", "[::1]:80"},
      {"[0:0::A]:080", "[::a]:80"},
      {"LocalHost:80", "localhost:80"},
      {" DB.Example.COM.:5432\r\n", "db.example.com.:5432"},
      {"127.0.0.1.:80", "127.0.0.1:80"},
      {"unix:/run/App.sock", "unix:/run/App.sock"},
      {"UNIX:///run/app.sock", "unix:/run/app.sock"},
      {"unix:@abstract", "unix:@abstract"},
      {"Local:Name", "local:Name"},
      {"localhost:1", "localhost:1"},
  };
  for (const auto& [typed, clean] : cases) {
    const Result<Endpoint> endpoint = Endpoint::parse(typed);
    ASSERT_TRUE(endpoint) << endpoint.error().message();
    EXPECT_EQ(endpoint->to_string(), clean);
    EXPECT_EQ(*endpoint, Endpoint::parse(clean).value());
  }
}

TEST(Endpoint, IsANameOrAnAddress) {
  const Endpoint name = Endpoint::parse("db.test", 5).value();
  EXPECT_EQ(name.host_name(), "db.test");
  EXPECT_EQ(name.address(), Address());
  EXPECT_EQ(name.port(), 5);
  const Endpoint numeric = Endpoint::parse("127.0.0.1", 6).value();
  EXPECT_EQ(numeric.host_name(), "");
  EXPECT_EQ(numeric.address(), loopback(6));
  EXPECT_EQ(numeric.port(), 6);
}

TEST(Endpoint, NamesWhatIsWrong) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"", "has no port"},
      {"db.test", "has no port"},
      {"[::1]", "has no port"},
      {"::1:80", "needs brackets"},
      {"[::g]:80", "not an IPv6 address"},
      {"db.test:", "needs a port"},
      {"db.test:http", "needs a port"},
      {"db.test:65536", "needs a port"},
      {":80", "host is empty"},
      {"http://db.test:80", "is a URL"},
      {"db\n.test:80", "only letters"},
      {"300.0.0.1:80", "not an IPv4 address"},
      {"unix:", "has no path"},
      {"unix:/" + std::string(107, 'a'), "longer than the 107 bytes"},
      {std::string("unix:/a\0b", 9), "NUL"},
  };
  for (const auto& [typed, cause] : cases) {
    const Result<Endpoint> endpoint = Endpoint::parse(typed);
    ASSERT_FALSE(endpoint) << typed;
    EXPECT_EQ(endpoint.error(), Errc::invalid_address);
    EXPECT_THAT(endpoint.error().message(), HasSubstr(cause));
    EXPECT_FALSE(endpoint.error().message().contains('\n'));
  }
}

TEST(NamedAddress, IsAValueLikeAnyOther) {
  const Address path = Address::unix_socket("/run/a").value();
  Address address = loopback(1);
  for (const Address& next : {path, Address::local("/run/a"), loopback(2), Address()}) {
    EXPECT_NE(address, next);
    address = next;
    EXPECT_EQ(address, next);
  }
  EXPECT_EQ(path.name(), "/run/a");
  EXPECT_FALSE(path.is_ip() || path.is_wildcard());
  EXPECT_TRUE(path.ip().empty() && path.host().empty() && loopback().name().empty());
  EXPECT_EQ(Address::local("a\nb").to_string(), "local:a\\x0ab");
}

}  // namespace
}  // namespace seine::test
