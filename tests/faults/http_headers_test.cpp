#include <gtest/gtest.h>

#include <cerrno>
#include <new>
#include <string>

#include <seine/http/headers.hpp>

#include "faults/injector.hpp"

namespace seine::test {
namespace {

TEST(OutOfMemory, HeadersThatCannotGrowKeepTheirFields) {
  static const Fault fault{.call = {allocation}, .error = ENOMEM, .span = Span::lasting};
  const std::string long_value(4096, 'v');
  for (const bool is_shared : {false, true}) {
    http::Headers headers{{"Host", "h"}, {"A", "b"}};
    const http::Headers copy = is_shared ? headers : http::Headers();
    bool has_thrown = false;
    injector::arm(&fault, nullptr);
    try {
      headers.add("Connection", long_value);
    } catch (const std::bad_alloc&) {
      has_thrown = true;
    }
    injector::disarm();
    EXPECT_TRUE(has_thrown);
    EXPECT_EQ(headers.to_wire(), "Host: h\r\nA: b\r\n");
    EXPECT_FALSE(headers.contains("connection"));
  }
}

}  // namespace
}  // namespace seine::test
