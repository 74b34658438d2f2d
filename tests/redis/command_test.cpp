#include "redis/helpers.hpp"
#include "support/dice.hpp"

namespace seine::redis {
namespace {

using namespace std::string_view_literals;
using Commands = std::vector<Command>;

Commands commands_of(std::string_view input, const CodecOptions& options = {}) {
  return messages_of<ServerCodec, Command>(input, options);
}

void expect_bad_command(const std::string& input, const std::string& cause) {
  expect_refusal<ServerCodec, Command>(input, Errc::malformed_input, cause);
}

void expect_excess_command(const std::string& input, const std::string& cause,
                           const CodecOptions& options) {
  expect_refusal<ServerCodec, Command>(input, Errc::frame_too_long, cause, options);
}

TEST(RedisCommand, HasANameAndArgumentsAndMatchesInAnyCase) {
  const Command command{"CoNfIg", "get", "save"};
  EXPECT_EQ(command.name(), "CoNfIg");
  EXPECT_THAT(std::vector(command.arguments().begin(), command.arguments().end()),
              ::testing::ElementsAre("get", "save"));
  EXPECT_TRUE(command.is("config"));
  EXPECT_TRUE(command.is("GET", 1));
  EXPECT_FALSE(command.is("conf"));
  EXPECT_FALSE(command.is("", 3));
  EXPECT_FALSE(Command{"["}.is("{"));
  EXPECT_TRUE(Command().name().empty() && Command().arguments().empty());
}

TEST(RedisCommand, IsWrittenAsAnArrayOfBulkStrings) {
  EXPECT_EQ(wire_of(Command{"SET", "", "a\r\nb"}), "*3\r\n$3\r\nSET\r\n$0\r\n\r\n$4\r\na\r\nb\r\n");
  EXPECT_EQ(test::error_of([] { wire_of(Command()); }), Errc::invalid_argument);
}

TEST(RedisCommand, ComesAsAnArray) {
  EXPECT_EQ(commands_of("*1\r\n$4\r\nPING\r\n*0\r\n*-1\r\n*2\r\n$0\r\n\r\n$3\r\n\0\r\n\r\n"
                        "*000000000001\r\n$000000000001\r\na\r\n"sv),
            (Commands{{"PING"}, {"", "\0\r\n"sv}, {"a"}}));
}

TEST(RedisCommand, ComesAsPeopleTypeIt) {
  EXPECT_EQ(commands_of("ping\n\r\n \t\n  get \t key \r\n*1\r\n$1\r\na\r\nsay it's a\"b\n"),
            (Commands{{"ping"}, {"get", "key"}, {"a"}, {"say", "it's", "a\"b"}}));
  EXPECT_EQ(commands_of(R"(set "two words" "" 'it\'s \n' "\x41\x4g\n\r\t\b\a\"\\\q")"
                        "\r\n"),
            (Commands{{"set", "two words", "", "it's \\n", "Ax4g\n\r\t\b\a\"\\q"}}));
}

TEST(RedisCommand, IsRefusedWithItsFault) {
  expect_bad_command("get \"key\r\n", R"(unbalanced quotes in ""key")");
  expect_bad_command("get 'key\n", "unbalanced quotes");
  expect_bad_command("get \"key\\\n", "unbalanced quotes");
  expect_bad_command("get \"a\"b\n", "no space follows the closing quote");
  expect_bad_command("*x\r\n", "\"x\" is not a length");
  expect_bad_command("*-2\r\n", "not a length");
  expect_bad_command("*\r\n", "not a length");
  expect_bad_command("*1\n", "no CR");
  expect_bad_command("*?\r\n", "a command is streamed");
  expect_bad_command("*1\r\n:", "expected '$', got \":\"");
  expect_bad_command("*1\r\n*", "expected '$'");
  expect_bad_command("*1\r\n$-1\r\n", "null or streamed");
  expect_bad_command("*1\r\n$?\r\n", "null or streamed");
  expect_bad_command("*1\r\n$1\r\nab\r", "no CRLF follows a string of 1 bytes");
  expect_bad_command("*" + std::string(22, '0'), "too long for its type");
}

TEST(RedisCommand, MayReachEachLimitAndIsRefusedAtTheHeaderPastIt) {
  const std::string two = "*2\r\n$1\r\na\r\n$2\r\nbc\r\n";
  EXPECT_EQ(commands_of(two + "a bc\r\n" + two, {.max_bulk_length = 2,
                                                 .max_line_length = 4,
                                                 .max_elements = 2,
                                                 .max_depth = 1,
                                                 .max_size = two.size()}),
            Commands(3, {"a", "bc"}));
  for (const std::string& input : {two, two.substr(0, 15)}) {
    expect_excess_command(input, "max_bulk_length is 1", {.max_bulk_length = 1});
    expect_excess_command(input, "max_elements is 1", {.max_elements = 1});
    expect_excess_command(input, "max_size is 18", {.max_size = two.size() - 1});
  }
  expect_excess_command("a b\n", "max_elements", {.max_elements = 1});
  expect_excess_command("abcde\n", "max_line_length is 4", {.max_line_length = 4});
  expect_excess_command("abcdef", "max_line_length", {.max_line_length = 4});
  expect_excess_command("abcdef", "max_size", {.max_size = 6});
  expect_excess_command("*99999999999999999999\r\n", "max_elements", {});
  expect_excess_command("*1\r\n$18446744073709551615\r\n", "max_bulk_length", {});
}

TEST(RedisCommand, ThatIsCutShortIsAnError) {
  const Decoded decoded =
      test::verified<Command>(test::only<ServerCodec>(), "a\n*2\r\n$1\r\na\r\n");
  EXPECT_EQ(decoded.messages.size(), 1U);
  EXPECT_THAT(decoded.errors, ::testing::ElementsAre(Errc::truncated_frame));
}

TEST(RedisCommand, IsNotReadAfterOneThatClosed) {
  struct Quit : InboundHandler<Command&&> {
    void channel_read(Context& ctx, Command&& command) override {
      ctx.fire_channel_read(std::move(command));
      ctx.close();
    }
  };
  for (const std::string& one : {std::string("quit\n"), wire_of(Command{"quit"})}) {
    EmbeddedChannel channel([](Pipeline& p) {
      p.add_last<ServerCodec>();
      p.add_last<Quit>();
    });
    channel.write_inbound(Bytes::copy_of(one + one));
    EXPECT_TRUE(channel.read_inbound());
    EXPECT_FALSE(channel.read_inbound());
  }
}

TEST(RedisCommand, SharesTheMemoryOfItsInput) {
  EmbeddedChannel channel(test::only<ServerCodec>());
  const Bytes input = Bytes::copy_of("*2\r\n$3\r\nGET\r\n$1\r\nk\r\n");
  channel.write_inbound(input);
  EXPECT_EQ(channel.read_inbound<Command>()->arguments()[0].data(), input.data() + 17);
}

// Reading it again for each piece would take 10^10 steps, and so the test's time limit.
TEST(RedisCommand, OfManyWordsInManyPiecesIsReadOnce) {
  constexpr std::size_t count = 150'000;
  EmbeddedChannel channel(test::only<ServerCodec>());
  channel.write_inbound(Bytes::copy_of('*' + std::to_string(count) + "\r\n"));
  for (std::size_t i = 0; i < count; ++i) channel.write_inbound(Bytes::from_static("$1\r\nx\r\n"));
  EXPECT_EQ(channel.read_inbound<Command>()->words().size(), count);
}

TEST(RedisCommand, ComesBackFromItsEncoding) {
  test::for_each_case(
      [](test::Dice& dice) {
        Commands commands(1 + dice.below(3));
        std::string wire;
        for (Command& command : commands) {
          for (std::size_t left = 1 + dice.below(9); left > 0; --left) {
            command.add(Bytes::copy_of(dice.text("a*$1\r\n", dice.one_in(20) ? 2000 : 12)));
          }
          ASSERT_LE(wire_of(command).size(), command.size());
          wire += wire_of(command);
        }
        EXPECT_EQ(commands_of(wire), commands);
      },
      30);
}

}  // namespace
}  // namespace seine::redis
