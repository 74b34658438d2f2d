// Contexts for the snippets on the pages about the core.

#include "context.hpp"

namespace files_page {
void send(seine::Context& ctx, const std::string& path) {
#include "snippets/files/sending-files.inc"
}
}  // namespace files_page
