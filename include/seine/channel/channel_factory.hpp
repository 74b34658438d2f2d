#pragma once

#include <functional>

#include "seine/base/address.hpp"
#include "seine/base/descriptor.hpp"
#include "seine/base/error.hpp"

namespace seine {

/// Supplies the TCP socket of a bootstrap's channel, on that channel's loop, in place of a new one.
///
///     bootstrap.channel_factory([fd](const Address&) { return Descriptor(fd); }).bind();
///
/// It gets the address that is about to be bound or connected to. That is empty for `bind()` and
/// `connect()` without arguments, which take a socket that is already bound or connected.
using ChannelFactory = std::function<Result<Descriptor>(const Address& address)>;

}  // namespace seine
