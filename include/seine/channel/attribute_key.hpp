#pragma once

namespace seine {

/// Names a value of type `T` that channels can carry. The key is the object itself, so define it
/// once, and let it outlive the channels. In a header, make it `inline`.
///
///     static constexpr AttributeKey<std::string> user_name;
///     ctx.channel().set_attribute(user_name, "ada");
///
/// It holds nothing itself, so any thread may use it, and nothing of it can fail.
template <class T>
class AttributeKey {
 public:
  /// A key that differs from all others.
  constexpr AttributeKey() noexcept = default;
  AttributeKey(const AttributeKey&) = delete;
  AttributeKey& operator=(const AttributeKey&) = delete;
};

}  // namespace seine
