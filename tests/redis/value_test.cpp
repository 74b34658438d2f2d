#include <bit>
#include <cmath>
#include <limits>

#include "redis/helpers.hpp"
#include "support/dice.hpp"

namespace seine::redis {
namespace {

using Values = std::vector<Value>;

constexpr double infinity = std::numeric_limits<double>::infinity();

Value bulk(std::string_view text) { return Value::bulk_string(text); }
Value number(std::int64_t value) { return Value::integer(value); }

Values values_of(std::string_view input, const CodecOptions& options = {}) {
  return messages_of<ClientCodec, Value>(input, options);
}

void expect_bad_value(const std::string& input, const std::string& cause) {
  expect_refusal<ClientCodec, Value>(input, Errc::malformed_input, cause);
}

void expect_excess_value(const std::string& input, const std::string& cause,
                         const CodecOptions& options) {
  expect_refusal<ClientCodec, Value>(input, Errc::frame_too_long, cause, options);
}

TEST(RedisValue, HasItsFormInEachVersion) {
  struct Forms {
    Value value;
    std::string resp3;
    std::string resp2 = resp3;
  };
  const std::vector<Forms> all{
      {Value(), "_\r\n", "$-1\r\n"},
      {Value::simple_string("OK"), "+OK\r\n"},
      {Value::error("ERR no"), "-ERR no\r\n"},
      {number(INT64_MIN), ":-9223372036854775808\r\n"},
      {bulk("a\r\n"), "$3\r\na\r\n\r\n"},
      {bulk(""), "$0\r\n\r\n"},
      {Value::array({}), "*0\r\n"},
      {Value::array({number(1), Value::array({Value()})}), "*2\r\n:1\r\n*1\r\n_\r\n",
       "*2\r\n:1\r\n*1\r\n$-1\r\n"},
      {Value::boolean(true), "#t\r\n", ":1\r\n"},
      {Value::boolean(false), "#f\r\n", ":0\r\n"},
      {Value::real(1.23), ",1.23\r\n", "$4\r\n1.23\r\n"},
      {Value::real(-infinity), ",-inf\r\n", "$4\r\n-inf\r\n"},
      {Value::real(-std::nan("1")), ",nan\r\n", "$3\r\nnan\r\n"},
      {Value::real(-2.2250738585072014e-308), ",-2.2250738585072014e-308\r\n",
       "$24\r\n-2.2250738585072014e-308\r\n"},
      {Value::big_number("-18446744073709551616"), "(-18446744073709551616\r\n",
       "$21\r\n-18446744073709551616\r\n"},
      {Value::bulk_error("ERR\r\n+OK"), "!8\r\nERR\r\n+OK\r\n", "-ERR  +OK\r\n"},
      {Value::verbatim_string("# a", "mkd"), "=7\r\nmkd:# a\r\n", "$3\r\n# a\r\n"},
      {Value::map({number(1), number(2)}), "%1\r\n:1\r\n:2\r\n", "*2\r\n:1\r\n:2\r\n"},
      {Value::set({number(1)}), "~1\r\n:1\r\n", "*1\r\n:1\r\n"},
      {Value::push({bulk("a")}), ">1\r\n$1\r\na\r\n", "*1\r\n$1\r\na\r\n"},
      {Value::array({number(3).with_attributes({number(1), number(2)}), number(4)}),
       "*2\r\n|1\r\n:1\r\n:2\r\n:3\r\n:4\r\n", "*2\r\n:3\r\n:4\r\n"}};
  for (const auto& [value, resp3, resp2] : all) {
    EXPECT_EQ(wire_of(value), resp3);
    EXPECT_EQ(wire_of(value, Version::resp2), resp2);
    EXPECT_EQ(values_of(resp3), Values{value});
  }
}

TEST(RedisValue, HasBothNullsOfResp2) {
  EXPECT_EQ(values_of("$-1\r\n*-1\r\n"), (Values{Value(), Value::null_array()}));
  EXPECT_TRUE(Value().is_null() && Value::null_array().is_null() && !bulk("").is_null());
  EXPECT_EQ(wire_of(Value::null_array(), Version::resp2), "*-1\r\n");
  EXPECT_EQ(wire_of(Value::null_array()), "_\r\n");
}

TEST(RedisValue, IsResp2UntilAVersionIsWritten) {
  EmbeddedChannel channel(test::only<ServerCodec>());
  channel.write_outbound(Value());
  channel.write_outbound(Version::resp3);
  channel.write_outbound(Value());
  EXPECT_EQ(channel.read_outbound_bytes(), "$-1\r\n_\r\n");
}

TEST(RedisValue, OfOneLineCannotForgeAnother) {
  EXPECT_EQ(wire_of(Value::simple_string("a\r\n+b\n")), "+a  +b \r\n");
  EXPECT_EQ(Value::error("ERR\r:1").text(), "ERR :1");
  EXPECT_EQ(test::error_of([] { Value::big_number("1\r\n:2"); }), Errc::invalid_argument);
}

TEST(RedisValue, RefusesMisuseWithTheCause) {
  EXPECT_EQ(test::error_of([] { Value::map({Value()}); }), Errc::invalid_argument);
  EXPECT_EQ(test::error_of([] { (void)Value().with_attributes({Value()}); }),
            Errc::invalid_argument);
  EXPECT_EQ(test::error_of([] { Value::verbatim_string("", "text"); }), Errc::invalid_argument);
  EXPECT_EQ(test::error_of([] { (void)Value::error("ERR no").as_integer(); }).message(),
            "the value has the type error, not integer: \"ERR no\"");
  for (const CodecOptions& bad :
       {CodecOptions{.max_depth = 0}, {.max_depth = 257}, {.max_size = 0}}) {
    EXPECT_EQ(test::error_of([&] { const ClientCodec codec(bad); }), Errc::invalid_option);
  }
}

TEST(RedisValue, ReadsEachFormOfANumber) {
  EXPECT_EQ(values_of(":+5\r\n:-0\r\n"), (Values{number(5), number(0)}));
  Values expected;
  for (const double real : {10.0, 150.0, -0.015, -0.0, infinity, infinity, 0.0}) {
    expected.push_back(Value::real(real));
  }
  expected.insert(expected.end(), 3, Value::real(std::nan("")));
  EXPECT_EQ(values_of(",10\r\n,+1.5E+2\r\n,-1.5e-2\r\n,-0\r\n,inf\r\n,1e99999999999999999999\r\n"
                      ",1e-999\r\n,-nan\r\n,NAN\r\n,nan(0x1)\r\n"),
            expected);
}

TEST(RedisValue, ComesWholeIfItIsStreamed) {
  EXPECT_EQ(values_of("$?\r\n;4\r\nHell\r\n;1\r\no\r\n;0\r\n$?\r\n;0\r\n~?\r\n.\r\n"
                      "*?\r\n:1\r\n%?\r\n$?\r\n;1\r\n.\r\n;0\r\n*0\r\n.\r\n.\r\n"),
            (Values{bulk("Hello"), bulk(""), Value::set({}),
                    Value::array({number(1), Value::map({bulk("."), Value::array({})})})}));
}

TEST(RedisValue, GetsAllTheAttributesBeforeIt) {
  EXPECT_EQ(
      values_of("|1\r\n:1\r\n:2\r\n|0\r\n|1\r\n:3\r\n:4\r\n*1\r\n:5\r\n|0\r\n_\r\n"),
      (Values{
          Value::array({number(5)}).with_attributes({number(1), number(2), number(3), number(4)}),
          Value()}));
}

TEST(RedisValue, IsRefusedWithItsFault) {
  expect_bad_value("H", "expected the mark of a type, got \"H\"");
  expect_bad_value(";", "expected the mark of a type");
  expect_bad_value("+a\n", "no CR");
  expect_bad_value("+a\rb\r\n", "a CR lies within");
  for (const char* integer : {"", "+-1", "1.0", " 1", "9223372036854775808"}) {
    expect_bad_value(':' + std::string(integer) + "\r\n", "is not an integer");
  }
  for (const char* real : {"", ".5", "1.", "1e", "0x1", "infinity", "nano"}) {
    expect_bad_value(',' + std::string(real) + "\r\n", "is not a real");
  }
  expect_bad_value("(1.5\r\n", "not a whole number");
  expect_bad_value("#T\r\n", "not a boolean");
  expect_bad_value("_x\r\n", "nothing may follow '_'");
  for (const char* header : {"!-1", "%-1", "=?", ">?", "|?", "$+1", "$?\r\n;?"}) {
    expect_bad_value(header + std::string("\r\n"), "is not a length");
  }
  expect_bad_value("=3\r\ntxt\r\n", "has no format");
  expect_bad_value("=4\r\ntext\r\n", "has no format");
  expect_bad_value("$?\r\n:", "expected ';'");
  for (const char* before : {"", "*1\r\n", "*?\r\n|0\r\n"}) {
    expect_bad_value(before + std::string(".\r\n"), "expected a value");
  }
  expect_bad_value("%?\r\n:1\r\n.\r\n", "ends after a key");
}

TEST(RedisValue, MayReachEachLimitAndIsRefusedAtTheHeaderPastIt) {
  const std::string input = "*2\r\n+abc\r\n*?\r\n$?\r\n;1\r\na\r\n;1\r\nb\r\n;0\r\n.\r\n";
  EXPECT_EQ(values_of(input + input, {.max_bulk_length = 2,
                                      .max_line_length = 3,
                                      .max_elements = 3,
                                      .max_depth = 2,
                                      .max_size = input.size()})
                .size(),
            2U);
  expect_excess_value("$3\r\n", "max_bulk_length is 2", {.max_bulk_length = 2});
  expect_excess_value("$?\r\n;1\r\na\r\n;2\r\n", "max_bulk_length", {.max_bulk_length = 2});
  expect_excess_value("+abcd\r", "max_line_length is 3", {.max_line_length = 3});
  expect_excess_value("*2\r\n*2\r\n", "max_elements is 3", {.max_elements = 3});
  expect_excess_value("%2\r\n", "max_elements", {.max_elements = 3});
  expect_excess_value("%9223372036854775808\r\n", "max_elements", {.max_elements = SIZE_MAX});
  expect_excess_value("*?\r\n_\r\n_\r\n", "max_elements", {.max_elements = 1});
  expect_excess_value("*1\r\n|1\r\n~0\r\n", "max_depth is 2", {.max_depth = 2});
  expect_excess_value("|0\r\n|0\r\n", "max_size is 8", {.max_size = 8});
  expect_excess_value("$3\r\n", "max_size", {.max_size = 8});
}

// Reading them again for each piece would take 10^10 steps, and so the test's time limit.
TEST(RedisValue, OfManyElementsAndAttributesInManyPiecesIsReadOnce) {
  constexpr std::size_t count = 100'000;
  EmbeddedChannel channel(test::only<ClientCodec>());
  for (std::size_t i = 0; i < count; ++i)
    channel.write_inbound(Bytes::from_static("|1\r\n_\r\n_\r\n"));
  channel.write_inbound(Bytes::from_static("*?\r\n"));
  for (std::size_t i = 0; i < count; ++i) channel.write_inbound(Bytes::from_static(":1\r\n"));
  channel.write_inbound(Bytes::from_static(".\r\n"));
  const Value value = channel.read_inbound<Value>().value();
  EXPECT_EQ(value.elements().size(), count);
  EXPECT_EQ(value.attributes().size(), 2 * count);
}

TEST(RedisValue, EndsWithItsLongStringUncopiedAndCompletesOnce) {
  const Bytes text = Bytes::copy_of(std::string(2000, 'x'));
  const Value shared = Value::array({Value::bulk_string(text)});
  EmbeddedChannel channel(test::only<ServerCodec>());
  int completions = 0;
  channel.write_outbound(Value::push({shared, shared}),
                         [&](const Result<void>& outcome) { completions += outcome ? 1 : 9; });
  const std::string header = "*1\r\n$2000\r\n";
  EXPECT_EQ(channel.read_outbound<Bytes>()->view(),
            "*2\r\n" + header + std::string(text.view()) + "\r\n" + header);
  EXPECT_EQ(channel.read_outbound<Bytes>()->data(), text.data());
  EXPECT_EQ(channel.read_outbound_bytes(), "\r\n");
  EXPECT_EQ(completions, 1);
}

Value any_value(test::Dice& dice, int depth);

Values any_values(test::Dice& dice, int depth, std::size_t width) {
  Values all(depth == 0 ? 0 : width * dice.below(4));
  for (Value& value : all) value = any_value(dice, depth - 1);
  return all;
}

Value any_bare_value(test::Dice& dice, int depth) {
  const std::string text = dice.text("a.$*1\r\n", dice.one_in(30) ? 2000 : 8);
  const std::vector<std::function<Value()>> makers{
      [] { return Value(); },
      [&] { return Value::simple_string(text); },
      [&] { return Value::error(text); },
      [&] { return number(dice.any<std::int64_t>()); },
      [&] { return bulk(text); },
      [&] { return Value::boolean(dice.one_in(2)); },
      [&] { return Value::real(std::bit_cast<double>(dice.any<std::uint64_t>())); },
      [&] { return Value::big_number('1' + dice.text("0123456789", 40)); },
      [&] { return Value::bulk_error(text); },
      [&] { return Value::verbatim_string(text, "a\r\n"); },
      [&] { return Value::array(any_values(dice, depth, 1)); },
      [&] { return Value::map(any_values(dice, depth, 2)); },
      [&] { return Value::set(any_values(dice, depth, 1)); },
      [&] { return Value::push(any_values(dice, depth, 1)); }};
  return dice.among(makers)();
}

Value any_value(test::Dice& dice, int depth) {
  const Value value = any_bare_value(dice, depth);
  return dice.one_in(6) ? value.with_attributes(any_values(dice, depth, 2)) : value;
}

bool is_resp2(const Value& value) {
  return value.type() <= Type::array && value.attributes().empty() &&
         std::ranges::all_of(value.elements(), is_resp2);
}

TEST(RedisValue, ComesBackFromResp3AndIsOneValueInResp2) {
  test::for_each_case([](test::Dice& dice) {
    const Value value = Value::array({any_value(dice, 3), any_value(dice, 3)});
    EXPECT_EQ(values_of(wire_of(value)), Values{value});
    const std::string resp2 = wire_of(value, Version::resp2);
    EXPECT_THAT(values_of(resp2), ::testing::ElementsAre(::testing::Truly(is_resp2)));
    EXPECT_LE(std::max(wire_of(value).size(), resp2.size()), value.size());
  });
}

}  // namespace
}  // namespace seine::redis
