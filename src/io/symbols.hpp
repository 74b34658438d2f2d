#pragma once

#include <string>

namespace seine::io {

/// The name of the function at `address` if it is exported, and else its file and its offset there.
std::string describe_function(const void* address);

}  // namespace seine::io
