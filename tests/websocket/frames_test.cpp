#include <random>
#include <set>

#include <seine/testing/decoder_verifier.hpp>

#include "support/peer.hpp"
#include "websocket/mask.hpp"
#include "websocket/rig.hpp"

namespace seine::test {
namespace {

const ws::ConnectionOptions deflating{.deflate = ws::DeflateOptions{.min_size = 0}};

/// "Hello" by itself, and after another "Hello": the examples of RFC 7692.
const std::string hello = "\xf2\x48\xcd\xc9\xc9\x07\x00"s;
const std::string hello_again = "\xf2\x00\x11\x00\x00"s;

/// What comes of `wire`, which must be the same however it is split.
Decoded decode(Side side, std::string_view wire, const ws::ConnectionOptions& agreed = {}) {
  return verify_decoder<ws::Text, ws::Binary, ws::Ping, ws::Pong>(
             [&](Pipeline& p) { p.add_last<ws::detail::Connection>(side, agreed); }, wire,
             {.exhaustive_size = 64, .random_runs = 4})
      .value();
}

std::vector<std::string> messages_of(const Decoded& decoded) {
  std::vector<std::string> all;
  for (const Message& message : decoded.messages) {
    const auto* text = message.get_if<ws::Text>();
    all.push_back(text ? "text " + std::string(text->data.view())
                       : "binary " + std::string(message.get_if<ws::Binary>()->data.view()));
  }
  return all;
}

void expect_violation(std::string_view wire, std::uint16_t close_code, const std::string& cause,
                      const ws::ConnectionOptions& agreed = {}) {
  SCOPED_TRACE(cause);
  Rig rig(Side::server, agreed);
  rig.receive(wire);
  EXPECT_EQ(rig.sent(), plain(close_frame, code(close_code)));
  EXPECT_THAT(rig.events, ElementsAre("closed " + std::to_string(close_code)));
  EXPECT_FALSE(rig.closed.value().is_clean);
  ASSERT_EQ(rig.errors.size(), 1U);
  EXPECT_THAT(rig.errors[0].message(), HasSubstr(cause));
  EXPECT_FALSE(rig.is_open());
  const Decoded split = decode(Side::server, std::string(wire) + masked(fin | text_frame), agreed);
  EXPECT_THAT(split.errors, ElementsAre(rig.errors[0]));
  EXPECT_TRUE(split.messages.empty());
}

TEST(Frames, DecodeTheExamplesOfTheRfc) {
  EXPECT_THAT(messages_of(decode(Side::server, "\x81\x85\x37\xfa\x21\x3d\x7f\x9f\x4d\x51\x58")),
              ElementsAre("text Hello"));
  EXPECT_THAT(messages_of(decode(Side::client, "\x81\x05Hello\x01\x03Hel\x80\x02lo\x82\x00"s)),
              ElementsAre("text Hello", "text Hello", "binary "));
}

TEST(Frames, HaveEachFormOfLengthBothWays) {
  for (const std::size_t size : {0U, 1U, 125U, 126U, 65535U, 65536U}) {
    const std::string data = pattern(size);
    Rig server(Side::server);
    server.write(ws::Binary{bytes(data)}).get();
    EXPECT_TRUE(server.sent() == plain(fin | binary_frame, data)) << size;

    Rig client(Side::client);
    client.write(ws::Binary{bytes(data)}).get();
    EXPECT_TRUE(messages_of(decode(Side::server, client.sent())) == std::vector{"binary " + data});
  }
}

TEST(Frames, ControlFrameBetweenFragmentsLeavesTheMessageIntact) {
  const std::string wire = masked(text_frame, "one") + masked(ping_frame, "?") + masked(0) +
                           masked(pong_frame, "!") + masked(fin, " two");
  EXPECT_THAT(messages_of(decode(Side::server, wire)), ElementsAre("text one two"));
  Rig rig(Side::server);
  rig.receive(wire);
  EXPECT_THAT(rig.events, ElementsAre("ping ?", "pong !", "text one two"));
  EXPECT_EQ(rig.sent(), plain(pong_frame, "?"));
}

TEST(Frames, CharacterMaySpanFragments) {
  const std::string wire = masked(text_frame, "\xf0") + masked(0, "\x9f\x90") + masked(fin, "\x9f");
  EXPECT_THAT(messages_of(decode(Side::server, wire)), ElementsAre("text \xf0\x9f\x90\x9f"));
}

TEST(Frames, BadTextIs1007BeforeItsFrameEnds) {
  expect_violation(masked(fin | text_frame, "ok\xed\xa0 and so on").substr(0, 10), 1007,
                   "not UTF-8");
  expect_violation(masked(text_frame, "\xe2\x82") + masked(fin), 1007, "inside a UTF-8 character");
  expect_violation(masked(close_frame, code(1000) + "\xff"), 1007, "reason that is not UTF-8");
}

TEST(Frames, BrokenRulesAre1002) {
  expect_violation(masked(fin, "x"), 1002, "continuation frame outside");
  expect_violation(masked(text_frame) + masked(fin | binary_frame), 1002, "a new message before");
  expect_violation(masked(ping_frame & ~fin), 1002, "control frame in fragments");
  expect_violation(masked(ping_frame, pattern(126)), 1002, "more than 125 bytes");
  expect_violation(plain(fin | text_frame, "x"), 1002, "without a mask");
  for (const int bit : {0x40, 0x20, 0x10}) expect_violation(masked(fin | bit | 1), 1002, "RSV");
  for (const int opcode : {3, 7, 11, 15}) expect_violation(masked(fin | opcode), 1002, "opcode");
  expect_violation("\x82\xfe\x00\x7dmask"s, 1002, "shortest form");
  expect_violation("\x82\xff" + big_endian(65535, 8) + "mask", 1002, "shortest form");
  expect_violation("\x82\xff" + big_endian(1ULL << 63, 8) + "mask", 1002, "highest bit");
  expect_violation(masked(close_frame, "\x03"), 1002, "half a code");
  for (const unsigned bad : {0U, 999U, 1004U, 1005U, 1006U, 1015U, 2999U, 5000U}) {
    expect_violation(masked(close_frame, code(bad)), 1002, "close code " + std::to_string(bad));
  }
}

TEST(Frames, ClientRefusesAMask) {
  Rig rig(Side::client);
  rig.receive(masked(fin | text_frame, "x"));
  std::string wire = rig.sent();
  EXPECT_EQ(unmask_next(wire), plain(close_frame, code(1002)));
  EXPECT_THAT(rig.errors, ElementsAre(Errc::malformed_input));
}

TEST(Frames, SizeIsCappedAcrossFragmentsAndFromTheHeader) {
  const ws::ConnectionOptions small{.max_message_size = 4};
  const std::string fits = masked(text_frame, "ab") + masked(fin, "cd");
  EXPECT_THAT(messages_of(decode(Side::server, fits + fits, small)),
              ElementsAre("text abcd", "text abcd"));
  expect_violation(masked(text_frame, "ab") + masked(0, "cde").substr(0, 6), 1009,
                   "max_message_size is 4", small);
}

TEST(Frames, DeclaredLengthTakesNoMemory) {
  Rig rig(Side::server, {.max_message_size = SIZE_MAX});
  rig.receive("\x82\xff" + big_endian(1ULL << 62, 8) + "mask" + "some bytes");
  EXPECT_THAT(rig.errors, IsEmpty());
  EXPECT_TRUE(rig.is_open());
}

TEST(Frames, EndInsideAFrameOrAMessageIsATruncation) {
  const std::string whole = masked(fin | text_frame, "abc");
  for (const std::string& wire : {whole.substr(0, 1), whole.substr(0, 7), masked(text_frame)}) {
    const Decoded decoded = decode(Side::server, wire);
    EXPECT_TRUE(decoded.messages.empty());
    EXPECT_THAT(decoded.errors, ElementsAre(Errc::truncated_frame));
  }
}

TEST(Masking, AgreesWithAPlainLoopForAnyLengthAlignmentAndSplit) {
  std::mt19937 random(1);
  const std::string source = pattern(400);
  for (unsigned run = 0; run < 2000; ++run) {
    const std::string key = pattern(4, run + 2);
    const std::string_view text = std::string_view(source).substr(random() % 32, random() % 300);
    const auto from = std::as_bytes(std::span(text));
    const std::size_t cut = random() % (text.size() + 1);
    std::string result(text.size(), '\0');
    auto* to = reinterpret_cast<std::byte*>(result.data());
    ws::detail::MaskKey state;
    std::ranges::copy(std::as_bytes(std::span(key)), state.begin());
    state = ws::detail::copy_masked(from.first(cut), to, state);
    ws::detail::copy_masked(from.subspan(cut), to + cut, state);
    ASSERT_EQ(result, xor_with(key, text)) << "run " << run;
  }
}

TEST(Masking, ClientKeysNeitherRepeatNorCount) {
  std::set<std::uint32_t> keys;
  std::set<std::uint32_t> steps;
  std::uint32_t last = 0;
  for (int connection = 0; connection < 2; ++connection) {
    Rig rig(Side::client);
    for (int i = 0; i < 300; ++i) {
      rig.write(ws::Binary{}).get();
      const auto key = bytes(rig.sent()).peek<std::uint32_t>(2);
      keys.insert(key);
      steps.insert(key - std::exchange(last, key));
    }
  }
  EXPECT_GT(keys.size(), 595U);
  EXPECT_GT(steps.size(), 595U);
}

/// UTF-8's pattern of bits for any value below 2^21, in `length` bytes.
std::string encode(std::uint32_t value, std::size_t length) {
  std::string text(length, '\0');
  for (std::size_t i = length - 1; i > 0; --i, value >>= 6) {
    text[i] = static_cast<char>(0x80 | (value & 0x3f));
  }
  text[0] = static_cast<char>(length == 1 ? value & 0x7f : (0xff00U >> length) | value);
  return text;
}

/// By the definition: each character is a scalar value in its shortest form.
bool is_utf8_by_definition(std::string_view text) {
  while (!text.empty()) {
    const auto lead = static_cast<std::uint8_t>(text[0]);
    const auto ones = static_cast<std::size_t>(std::countl_one(lead));
    const std::size_t length = std::max<std::size_t>(ones, 1);
    if (ones == 1 || length > std::min<std::size_t>(4, text.size())) return false;
    std::uint32_t value = lead & (0x7fU >> ones);
    for (const char byte : text.substr(1, length - 1)) value = value << 6 | (byte & 0x3f);
    const std::size_t shortest = value < 0x80 ? 1 : value < 0x800 ? 2 : value < 0x10000 ? 3 : 4;
    if (value > 0x10ffff || (value >= 0xd800 && value <= 0xdfff)) return false;
    if (encode(value, shortest) != text.substr(0, length)) return false;
    text.remove_prefix(length);
  }
  return true;
}

TEST(Utf8, AgreesWithTheDefinitionForAnySplit) {
  constexpr std::array edges{0x80U, 0x800U, 0xd800U, 0xe000U, 0x10000U, 0x110000U};
  std::mt19937 random(1);
  const auto below = [&](std::size_t limit) { return static_cast<unsigned>(random() % limit); };
  int valid = 0;
  for (int run = 0; run < 10000; ++run) {
    std::string text;
    for (unsigned parts = below(4); parts > 0; --parts) {
      const std::uint32_t value =
          below(2) ? edges[below(6)] - below(2) : below(0x400U << below(12));
      const std::size_t shortest = value < 0x80 ? 1 : value < 0x800 ? 2 : value < 0x10000 ? 3 : 4;
      text += std::string(below(2) * below(70), 'a');
      text += encode(value, shortest + (below(8) == 0 ? 1 : 0));
    }
    if (!text.empty() && below(4) == 0) text[below(text.size())] = static_cast<char>(random());
    if (!text.empty() && below(8) == 0) text.pop_back();

    const std::size_t cut = below(text.size() + 1);
    ws::detail::Utf8Validator utf8;
    const bool passes =
        utf8.feed(text.substr(0, cut)) && utf8.feed(text.substr(cut)) && utf8.is_complete();
    ASSERT_EQ(passes, is_utf8_by_definition(text)) << quote(text);
    valid += passes;
  }
  EXPECT_GT(valid, 2000);
  EXPECT_LT(valid, 8000);
}

TEST(Deflate, InflatesTheExamplesOfTheRfc) {
  const int whole = fin | rsv1 | text_frame;
  const std::string wire =
      plain(whole, hello) + plain(fin | text_frame, "as it is") + plain(whole, hello_again) +
      plain(rsv1 | text_frame, hello.substr(0, 3)) + plain(fin, hello.substr(3)) +
      plain(whole, "\x00\x05\x00\xfa\xffHello\x00"s) + plain(whole, "\x00"s) + plain(whole) +
      plain(whole, "\xf3\x48\xcd\xc9\xc9\x07\x00\x00"s) +
      plain(whole, "\xf3\x48\xcd\xc9\xc9\x07\x00"s) +
      plain(whole, "\xf2\x48\x05\x00\x00\x00\xff\xff\xca\xc9\xc9\x07\x00"s);
  EXPECT_THAT(messages_of(decode(Side::client, wire, deflating)),
              ElementsAre("text Hello", "text as it is", "text Hello", "text Hello", "text Hello",
                          "text ", "text ", "text Hello", "text Hello", "text Hello"));
}

TEST(Deflate, RefersToEarlierMessagesUnlessThatIsRuledOut) {
  for (const bool forgets : {false, true}) {
    Rig rig(Side::server,
            {.deflate = ws::DeflateOptions{.min_size = 5, .server_no_context_takeover = forgets}});
    for (const char* text : {"Hello", "tiny", "Hello"}) rig.write(ws::Text{bytes(text)}).get();
    EXPECT_EQ(rig.sent(), plain(fin | rsv1 | text_frame, hello) + plain(fin | text_frame, "tiny") +
                              plain(fin | rsv1 | text_frame, forgets ? hello : hello_again));
  }
  Rig strict(Side::client, {.deflate = ws::DeflateOptions{.server_no_context_takeover = true}});
  strict.receive(plain(fin | rsv1 | text_frame, hello) +
                 plain(fin | rsv1 | text_frame, hello_again));
  EXPECT_THAT(strict.events, ElementsAre("text Hello", "closed 1007"));
}

TEST(Deflate, CarriesMessagesAndFragmentsWithEveryWindow) {
  const std::string data = pattern(70000) + std::string(70000, 'a');
  for (int bits = 8; bits <= 15; ++bits) {
    const ws::ConnectionOptions agreed{
        .deflate = ws::DeflateOptions{.min_size = 0,
                                      .client_max_window_bits = bits,
                                      .client_no_context_takeover = bits % 2 == 0}};
    Rig client(Side::client, agreed);
    client.write(ws::Binary{bytes(data)}).get();
    client.write(ws::Text{}).get();
    for (const char* part : {"", "one", "", " two"}) client.write(ws::Fragment{bytes(part)}).get();
    client.write(ws::Fragment{.is_last = true}).get();
    client.write(ws::Text{bytes("one two")}).get();

    const std::string wire = client.sent();
    EXPECT_LT(wire.size(), 80000U);
    Rig server(Side::server, agreed);
    server.receive(wire);
    EXPECT_TRUE(server.events == (std::vector<std::string>{"binary " + data, "text ",
                                                           "binary one two", "text one two"}))
        << bits;
  }
}

TEST(Deflate, SizeIsCappedAfterInflation) {
  Rig client(Side::client, deflating);
  client.write(ws::Text{bytes(std::string(100000, 'a'))}).get();
  const std::string bomb = client.sent();
  ws::ConnectionOptions agreed = deflating;
  agreed.max_message_size = 100000;
  EXPECT_EQ(decode(Side::server, bomb, agreed).messages.size(), 1U);
  agreed.max_message_size = 99999;
  expect_violation(bomb, 1009, "max_message_size is 99999", agreed);
}

TEST(Deflate, BadInputFailsTheConnection) {
  expect_violation(masked(fin | rsv1 | binary_frame, "\x07rubbish"), 1007, "not inflate",
                   deflating);
  expect_violation(masked(fin | rsv1 | text_frame, "\x00\x01\x00\xfe\xff\xc0\x00"s), 1007,
                   "not UTF-8", deflating);
  expect_violation(masked(ping_frame | rsv1), 1002, "RSV", deflating);
  expect_violation(masked(rsv1 | text_frame) + masked(fin | rsv1), 1002, "RSV", deflating);
}

}  // namespace
}  // namespace seine::test
