#include <gmock/gmock.h>

#include <ios>
#include <optional>
#include <set>

#include "support/backend_test.hpp"

namespace seine::test {
namespace {

/// Windows has the same number for it.
constexpr int no_file = ENOENT;

template <class T>
Error caught(const T& thrown) {
  try {
    throw thrown;  // NOLINT(misc-throw-by-value-catch-by-reference): the test's own sample
  } catch (...) {
    return Error::from_current_exception();
  }
}

TEST(Error, ComparesByCodeWithinItsCategory) {
  EXPECT_EQ(Error(Errc::rejected), Errc::rejected);
  EXPECT_NE(Error(Errc::rejected), Errc::cancelled);
  EXPECT_EQ(Error(std::error_code(no_file, std::system_category())),
            std::errc::no_such_file_or_directory);
  EXPECT_NE(Error(Errc::exception), std::errc::operation_not_permitted);
  EXPECT_STREQ(Error(Errc::rejected).code().category().name(), "seine");
}

TEST(Error, EqualsAPortableCodeOnEitherSideAndWithinAResult) {
  const Error missing = std::error_code(no_file, std::system_category());
  const Error portable(std::errc::no_such_file_or_directory, "text");
  EXPECT_EQ(missing, portable);
  EXPECT_EQ(portable, missing);
  EXPECT_TRUE(Result<int>(failure(missing)) == failure(std::errc::no_such_file_or_directory));
  EXPECT_FALSE(Result<int>(failure(missing)) == failure(std::errc::io_error));
  EXPECT_TRUE(Result<>(failure(Errc::read_timeout)) == failure(std::errc::timed_out));
  EXPECT_NE(Error(Errc::read_timeout), Error(Errc::write_timeout));
}

TEST(Error, TakesTheCodesOfAnyEnumeration) {
  const Result<> result = failure(std::io_errc::stream);
  EXPECT_EQ(result.error(), std::io_errc::stream);
  EXPECT_NE(Error(Errc::exception), std::io_errc::stream);
}

TEST(Error, StaysWholeInEveryCopyAndAfterAMove) {
  for (const Error& model :
       {Error(Errc::rejected), Error(std::errc::timed_out), Error(Errc::rejected, "text"),
        Error(std::make_error_code(std::errc::io_error), "text")}) {
    std::optional<Error> original = model.with_context("at");
    Error assigned(Errc::cancelled, "other");
    assigned = std::move(*original);
    EXPECT_EQ(original->message(), assigned.message());
    original.reset();
    EXPECT_EQ(assigned.message(), "at: " + model.message());
    EXPECT_EQ(assigned.code(), model.code());
    assigned = model;
    EXPECT_EQ(assigned.message(), model.message());
  }
}

TEST(Error, IsTimedOutForEveryKindOfTimeOutAndNoOtherCode) {
  const std::set time_outs{Errc::connect_timeout,   Errc::close_timeout,  Errc::write_stalled,
                           Errc::read_timeout,      Errc::write_timeout,  Errc::acquire_timeout,
                           Errc::handshake_timeout, Errc::deadline_passed};
  for (int number = 1; number <= static_cast<int>(Errc::draining); ++number) {
    const auto code = static_cast<Errc>(number);
    EXPECT_EQ(Error(code) == std::errc::timed_out, time_outs.contains(code)) << number;
    EXPECT_EQ(Error(code, "text") == std::errc::timed_out, time_outs.contains(code)) << number;
  }
}

TEST(Error, HasATextOfItsOwnForEachCode) {
  std::set<std::string> texts{Error(static_cast<Errc>(0)).message()};
  for (int code = 1; code <= static_cast<int>(Errc::draining); ++code) {
    EXPECT_TRUE(texts.insert(Error(static_cast<Errc>(code)).message()).second) << code;
  }
}

TEST(Error, ContextGoesInFrontAndLeavesTheOriginalAlone) {
  const Error plain = std::errc::address_in_use;
  const Error explained = plain.with_context("bind 127.0.0.1:8007").with_context("start");
  EXPECT_EQ(explained.message(), "start: bind 127.0.0.1:8007: address already in use");
  EXPECT_EQ(explained, std::errc::address_in_use);
  EXPECT_EQ(plain.message(), "address already in use");
}

TEST(Error, KeepsItsCause) {
  const Error inner(Errc::frame_too_long, "9 bytes are too many");
  const Error outer = Error(Errc::decoder_error, inner).with_context("read");
  EXPECT_EQ(outer.message(), "read: decoder error: 9 bytes are too many");
  ASSERT_TRUE(outer.cause());
  EXPECT_EQ(*outer.cause(), Errc::frame_too_long);
  EXPECT_FALSE(inner.cause());
}

TEST(Error, KeepsTheCauseThatAResultsValueThrows) {
  const Error error = caught(std::bad_expected_access<Error>({Errc::rejected, "not today"}));
  EXPECT_EQ(error, Errc::rejected);
  EXPECT_EQ(error.message(), "not today");
}

TEST(Error, IsThrownByAResultsValueAsAnExceptionThatNamesIt) {
  const Result<int> result = failure({Errc::rejected, "not today"});
  EXPECT_THAT([&] { (void)result.value(); }, ::testing::ThrowsMessage<Exception>("not today"));
  EXPECT_THROW((void)result.value(), std::bad_expected_access<Error>);
  EXPECT_THROW(Result<>(failure(Errc::rejected)).value(), std::bad_expected_access<void>);
}

TEST(Error, CapturesAnExceptionAndRaisesItAgain) {
  const Error error = caught(std::out_of_range("too far")).with_context("look");
  EXPECT_EQ(error, Errc::exception);
  EXPECT_EQ(error.message(), "look: too far");
  EXPECT_THROW(error.raise(), std::out_of_range);
  EXPECT_EQ(caught(7).message(), "unknown exception");
  EXPECT_THROW(caught(7).raise(), int);
}

TEST(Error, TakesTheCodeOfAnExceptionThatHasOne) {
  EXPECT_EQ(caught(std::system_error(no_file, std::system_category())),
            std::errc::no_such_file_or_directory);
  const Error error = caught(Exception({Errc::aborted, "text"}));
  EXPECT_EQ(error, Errc::aborted);
  EXPECT_FALSE(error.exception());
  EXPECT_EQ(error_of([&] { error.raise(); }).message(), "text");
  EXPECT_STREQ(Exception(error).what(), "text");
}

}  // namespace
}  // namespace seine::test
