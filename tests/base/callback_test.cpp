#include <gtest/gtest.h>

#include <array>
#include <memory>

#include <seine/base/callback.hpp>

namespace seine::test {
namespace {

/// A callable of `Size` bytes that tells where it lies.
template <std::size_t Size, std::size_t Alignment = alignof(void*)>
struct alignas(Alignment) Locator {
  const void* operator()() const { return this; }
  std::array<char, Size> padding{};
};

template <class F>
bool is_stored_inline() {
  Callback<const void*()> callback = F();
  const auto address = reinterpret_cast<std::uintptr_t>(callback());
  EXPECT_EQ(address % alignof(F), 0U);
  return address - reinterpret_cast<std::uintptr_t>(&callback) < sizeof callback;
}

int twice(int n) { return 2 * n; }

TEST(Callback, StoresUpTo48BytesInline) {
  EXPECT_TRUE(is_stored_inline<Locator<48>>());
  EXPECT_FALSE(is_stored_inline<Locator<49>>());
  EXPECT_FALSE((is_stored_inline<Locator<8, 32>>()));
}

TEST(Callback, IsEmptyByDefaultAfterAMoveAndFromANullPointer) {
  Callback<int(int)> first = twice;
  Callback<int(int)> second = std::move(first);
  EXPECT_FALSE(first);
  EXPECT_EQ(second(2), 4);
  EXPECT_FALSE(Runnable());
  EXPECT_FALSE(Runnable(static_cast<void (*)()>(nullptr)));
  EXPECT_EQ(Callback<int(int)>(&twice)(3), 6);
}

TEST(Callback, ForwardsArgumentsKeepsStateAndMayDropAResult) {
  Callback<int(std::unique_ptr<int>, int&)> add = [sum = 0](auto n, int& calls) mutable {
    ++calls;
    return sum += *n;
  };
  int calls = 0;
  add(std::make_unique<int>(1), calls);
  EXPECT_EQ(add(std::make_unique<int>(2), calls), 3);
  Runnable([&] { return ++calls; })();
  EXPECT_EQ(calls, 3);
}

TEST(Callback, DestroysItsCallableOnceWhetherSmallOrLarge) {
  const auto payload = std::make_shared<int>();
  {
    Runnable small = [payload = payload] {};
    Runnable large = [payload, padding = std::array<char, 100>()] { (void)padding; };
    std::swap(small, large);
    EXPECT_EQ(payload.use_count(), 3);
    small = std::move(large);
    EXPECT_EQ(payload.use_count(), 2);
  }
  EXPECT_EQ(payload.use_count(), 1);
}

TEST(Callback, MayBeAssignedACallbackThatItOwns) {
  auto owned = std::make_unique<Callback<int()>>([] { return 2; });
  Callback<int()>& inner = *owned;
  Callback<int()> outer = [owned = std::move(owned)] { return 1; };
  outer = std::move(inner);
  EXPECT_EQ(outer(), 2);
}

}  // namespace
}  // namespace seine::test
