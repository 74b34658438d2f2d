#include <gmock/gmock.h>

#include <seine/testing/embedded_channel.hpp>

#include "support/log_capture.hpp"
#include "support/probe.hpp"

namespace seine::test {
namespace {

template <std::size_t Padding>
struct Counted {
  std::shared_ptr<int> token;
  std::array<char, Padding> padding = {};
};

template <class T>
struct MessageOf : ::testing::Test {
  const std::shared_ptr<int> token = std::make_shared<int>();
};

/// One sits inline, and one does not.
using Sizes = ::testing::Types<Counted<1>, Counted<500>>;
TYPED_TEST_SUITE(MessageOf, Sizes);

TYPED_TEST(MessageOf, MovesItsValueAndDestroysItOnce) {
  {
    Message first = TypeParam{this->token};
    Message second = std::move(first);
    EXPECT_FALSE(first);
    EXPECT_EQ(std::as_const(second).get<TypeParam>().token, this->token);
    first = TypeParam{this->token};
    EXPECT_EQ(this->token.use_count(), 3);
    first = std::move(second);
    EXPECT_EQ(this->token.use_count(), 2);
  }
  EXPECT_EQ(this->token.use_count(), 1);
}

TYPED_TEST(MessageOf, ReachesHandlersThatTakeItByReferenceWithoutAMove) {
  struct Passer : DuplexHandler<TypeParam&&, TypeParam&&> {
    void channel_read(Context& ctx, TypeParam&& value) override {
      places.push_back(&value);
      ctx.fire_channel_read(std::move(value));
    }
    void write(Context& ctx, TypeParam&& value, Completion&& done) override {
      places.push_back(&value);
      ctx.write(std::move(value), std::move(done));
    }
    std::vector<const void*> places;
  };
  EmbeddedChannel channel;
  const auto& first = channel.pipeline().add_last<Passer>();
  const auto& second = channel.pipeline().add_last<Passer>();
  channel.write_inbound(TypeParam{this->token});
  channel.write_outbound(TypeParam{this->token});
  EXPECT_EQ(first.places.size(), 2U);
  EXPECT_EQ(first.places, second.places);
  EXPECT_EQ(channel.read_inbound<TypeParam>().value().token, this->token);
  EXPECT_EQ(channel.read_outbound<TypeParam>().value().token, this->token);
  EXPECT_EQ(this->token.use_count(), 1);
}

TYPED_TEST(MessageOf, CopiesAnLvalue) {
  TypeParam value{this->token};
  const Message message = value;
  EXPECT_EQ(value.token, this->token);
  EXPECT_EQ(message.get_if<TypeParam>()->token, this->token);
}

TEST(MessageValue, IsExactlyOneType) {
  Message message = 7;
  EXPECT_TRUE(message.is<int>());
  EXPECT_EQ(message.get_if<long>(), nullptr);
  EXPECT_EQ(error_of([&] { (void)message.get<std::string>(); }).message(),
            "the message is of type int, not std::string");
}

TEST(MessageValue, FreezesABuffer) {
  Message message = std::move(Buffer().write("x"));
  EXPECT_EQ(message.get<Bytes>(), "x");
}

TEST(MessageValue, AlignsAndSurvivesAThrowingMove) {
  struct alignas(16) Awkward {
    explicit Awkward(bool throwing) : throws(throwing) {}
    Awkward(Awkward&& other) noexcept(false) : throws(other.throws) {
      if (throws) throw std::runtime_error("oops");
    }
    bool throws;
  };
  Message message = Awkward(false);
  EXPECT_EQ(reinterpret_cast<std::uintptr_t>(message.get_if<Awkward>()) % 16, 0U);
  EXPECT_THROW(message = Awkward(true), std::runtime_error);
  EXPECT_TRUE(message.is<Awkward>());
}

TEST(MessageValue, EmptyOneCannotTravel) {
  const EmbeddedChannel channel;
  EXPECT_EQ(Message().type_name(), "(empty)");
  EXPECT_EQ(error_of([&] { channel.pipeline().fire_channel_read(Message()); }),
            Errc::invalid_argument);
}

struct Completions : ::testing::Test {
  Journal journal{{}};
  Completion done = journal.completion("done");
  const std::string abandoned = "done " + Error(Errc::abandoned).message();
};

TEST_F(Completions, RunOnce) {
  EXPECT_TRUE(done.finish());
  EXPECT_FALSE(done);
  EXPECT_FALSE(done.finish());
  EXPECT_EQ(journal.take(), "done ok");
}

TEST_F(Completions, FailWhenDroppedOrOverwritten) {
  done = journal.completion("done");
  EXPECT_EQ(journal.take(), abandoned);
  {
    const Completion dropped = std::move(done);
  }
  EXPECT_EQ(journal.take(), abandoned);
}

TEST_F(Completions, CompleteAPromiseThatCannotBeCancelled) {
  const EmbeddedChannel channel;
  Promise<void> promise(channel.loop());
  const Future<void> future = promise.future();
  done = std::move(promise);
  EXPECT_FALSE(future.cancel());
  done.finish(failure(Errc::rejected));
  EXPECT_EQ(future.result().error(), Errc::rejected);
}

TEST_F(Completions, SplitReportsTheFirstFailureOnceAllHaveFinished) {
  Completion second = done.split();
  Completion third = second.split();
  third.finish(failure(Errc::rejected));
  done.finish(failure(Errc::cancelled));
  EXPECT_EQ(journal.take(), "");
  second.finish();
  EXPECT_EQ(journal.take(), "done rejected");
}

TEST_F(Completions, DroppedPartFailsTheWhole) {
  (void)done.split();
  done.finish();
  EXPECT_EQ(journal.take(), abandoned);
}

TEST_F(Completions, ManySplitsDoNotNest) {
  for (int i = 0; i < 200'000; ++i) done.split().finish();
  done.finish();
  EXPECT_EQ(journal.take(), "done ok");
  EXPECT_FALSE(done.split());
}

TEST_F(Completions, TapSeesTheOutcomeFirst) {
  done.tap([&](const Result<void>& outcome) { journal.note("tap " + outcome.error().message()); });
  EXPECT_TRUE(done.finish(failure(Errc::rejected)));
  EXPECT_EQ(journal.take(), "tap rejected, done rejected");
}

TEST_F(Completions, TappingAnEmptyOneLeavesItsFailureUnseen) {
  Completion empty;
  empty.tap([&](const Result<void>&) { journal.note("tap"); });
  EXPECT_FALSE(empty.split().finish(failure(Errc::rejected)));
  EXPECT_FALSE(empty.finish());
  EXPECT_EQ(journal.take(), "tap");
}

TEST_F(Completions, ThrowIsLoggedAndTheRestStillRuns) {
  with_fresh_log_budget([&] {
    const LogCapture log;
    done.tap([](const Result<void>&) { throw std::runtime_error("oops"); });
    done.finish();
    EXPECT_EQ(journal.take(), "done ok");
    EXPECT_THAT(log.lines(), ::testing::ElementsAre("a completion threw: oops"));
  });
}

}  // namespace
}  // namespace seine::test
