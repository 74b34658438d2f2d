#pragma once

namespace seine::io {

enum class SocketType { stream, datagram };

}  // namespace seine::io
