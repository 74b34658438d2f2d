// From the ERRORS sections of Linux man-pages 6.03 and liburing 2.3. Calls on sockets also have
// those of ip(7), tcp(7), udp(7) and unix(7) that apply to them.

#include "faults/documented_errors.hpp"

#include <netdb.h>

#include <algorithm>
#include <cerrno>

namespace seine::test {
namespace {

using Errors = std::vector<int>;

Errors operator+(Errors first, const Errors& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

std::vector<DocumentedErrors> make_table() {
  const Errors not_a_socket{EBADF, EFAULT, EINVAL, ENOTSOCK};
  const Errors no_descriptor{EMFILE, ENFILE, ENOMEM};
  const Errors bad_path{EACCES, EFAULT, ELOOP, ENAMETOOLONG, ENOENT, ENOMEM, ENOTDIR};
  const Errors receiving =
      not_a_socket + Errors{ECONNREFUSED, ECONNRESET, EHOSTUNREACH, ENOTCONN, ETIMEDOUT};
  const Errors sending =
      not_a_socket + Errors{EACCES,  EALREADY,  ECONNREFUSED, ECONNRESET,  EDESTADDRREQ,
                            EISCONN, EMSGSIZE,  ENOTCONN,     EOPNOTSUPP,  EPERM,
                            EPIPE,   ETIMEDOUT, EHOSTUNREACH, ETOOMANYREFS};
  const Errors connecting =
      not_a_socket + Errors{EACCES,   EADDRINUSE,   EADDRNOTAVAIL, EAFNOSUPPORT,
                            EALREADY, ECONNREFUSED, EISCONN,       ENETUNREACH,
                            EPERM,    EPROTOTYPE,   ETIMEDOUT};
  const Errors naming = not_a_socket + Errors{ENOBUFS};
  const Errors of_socket =
      no_descriptor + Errors{EACCES, EAFNOSUPPORT, EINVAL, ENOBUFS, EPROTONOSUPPORT};
  const Errors registering{EACCES, EBADF,  EBADFD, EBUSY, EFAULT,
                           EINVAL, EMFILE, ENOMEM, ENXIO, EOPNOTSUPP};
  const Errors entering{EAGAIN, EBADF, EBADFD, EBADR, EBUSY, EFAULT, EINVAL, ENXIO, EOPNOTSUPP};
  // What io_uring_enter(2) gives for any request, besides EBADF, EFAULT and EINVAL.
  const Errors of_request{EACCES, EOPNOTSUPP};

  return {
      {.call = "accept4",
       .passing = {EAGAIN, ECONNABORTED, EINTR, EHOSTDOWN, EHOSTUNREACH, ENETDOWN, ENETUNREACH,
                   ENONET, ENOPROTOOPT, EOPNOTSUPP, EPROTO, ENOSR, EPROTONOSUPPORT, ESOCKTNOSUPPORT,
                   ETIMEDOUT},
       .outlasted = not_a_socket + no_descriptor + Errors{ENOBUFS, EPERM}},
      {.call = "bind",
       .others = bad_path + Errors{EADDRINUSE, EADDRNOTAVAIL, EBADF, EINVAL, ENOTSOCK, EROFS}},
      {.call = "close", .passing = {EBADF, EDQUOT, EINTR, EIO, ENOSPC}},
      {.call = "connect", .passing = {EINPROGRESS, EINTR}, .others = connecting + Errors{EAGAIN}},
      // The probe of a stale socket file leaves that in place if it is in doubt.
      {.call = "connect:unix",
       .others = connecting + Errors{EAGAIN, EINTR, ENOENT},
       .told_as = {{0, "address already in use"}}},
      {.call = "epoll_create1", .shortages = no_descriptor, .others = {EINVAL}},
      {.call = "epoll_ctl",
       .shortages = {ENOMEM, ENOSPC},
       .others = {EBADF, EEXIST, EINVAL, ELOOP, ENOENT, EPERM}},
      {.call = "epoll_ctl:delete", .passing = {EBADF, EINVAL, ENOENT, EPERM}},
      {.call = "epoll_wait", .passing = {EINTR}, .outlasted = {EBADF, EFAULT, EINVAL}},
      {.call = "eventfd", .others = no_descriptor + Errors{EINVAL, ENODEV}},
      {.call = "eventfd_read", .passing = {EAGAIN, EBADF, EFAULT, EINTR, EINVAL}},
      // Those of the commands that duplicate a descriptor and set its flags.
      {.call = "fcntl", .others = {EBADF, EINVAL, EMFILE}},
      {.call = "fstat", .others = {EBADF, EFAULT, ENOMEM, EOVERFLOW}},
      {.call = "getaddrinfo",
       .others = {EAI_ADDRFAMILY, EAI_AGAIN, EAI_BADFLAGS, EAI_FAIL, EAI_FAMILY, EAI_MEMORY,
                  EAI_NODATA, EAI_NONAME, EAI_SERVICE, EAI_SOCKTYPE, EMFILE},
       .told_as = {{EAI_MEMORY, "cannot allocate memory"}}},
      {.call = "getpeername",
       .others = naming + Errors{ENOTCONN},
       .told_as = {{0, "not connected"}}},
      {.call = "getsockname", .others = naming, .told_as = {{0, "socket's address"}}},
      {.call = "getsockopt", .others = not_a_socket + Errors{ENOPROTOOPT}},
      {.call = "getsockopt:pending",
       .others = {ECONNREFUSED, ECONNRESET, EHOSTUNREACH, ENETUNREACH, ETIMEDOUT}},
      {.call = "if_indextoname",
       .others = of_socket + Errors{ENXIO},
       .told_as = {{ENXIO, "there is no network interface"}}},
      {.call = "if_nametoindex",
       .others = of_socket + Errors{ENODEV},
       .told_as = {{ENODEV, "there is no network interface"}}},
      {.call = "ioctl", .others = {EBADF, EFAULT, EINVAL, ENOTTY}},
      {.call = "listen", .others = {EADDRINUSE, EBADF, ENOTSOCK, EOPNOTSUPP}},
      {.call = "lstat",
       .others = bad_path + Errors{EOVERFLOW},
       .told_as = {{0, "address already in use"}}},
      {.call = "open",
       .passing = {EINTR},
       .others =
           bad_path + Errors{EAGAIN, EBUSY, EDQUOT, EEXIST, EFBIG, EINVAL, EISDIR, EMFILE, ENFILE,
                             ENODEV, ENOSPC, ENXIO, EOPNOTSUPP, EOVERFLOW, EPERM, EROFS, ETXTBSY}},
      {.call = "poll", .passing = {EINTR}, .outlasted = {EFAULT, EINVAL, ENOMEM}},
      {.call = "pread",
       .passing = {EINTR},
       .others = {EAGAIN, EBADF, EFAULT, EINVAL, EIO, EISDIR, ENXIO, EOVERFLOW, ESPIPE}},
      {.call = "pthread_create", .others = {EAGAIN, EINVAL, EPERM}},
      {.call = "pthread_setname_np", .passing = {ERANGE}},
      {.call = "recv", .passing = {EAGAIN, EINTR}, .shortages = {ENOMEM}, .others = receiving},
      {.call = "recvmmsg", .passing = receiving + Errors{EAGAIN, EINTR}, .outlasted = {ENOMEM}},
      {.call = "recvmsg", .passing = {EAGAIN, EINTR}, .shortages = {ENOMEM}, .others = receiving},
      {.call = "sched_getaffinity",
       .others = {EFAULT, EINVAL, EPERM, ESRCH},
       .told_as = {{0, "may not use"}}},
      {.call = "sched_setaffinity", .passing = {EFAULT, EINVAL, EPERM, ESRCH}},
      {.call = "send",
       .passing = {EAGAIN, EINTR},
       .outlasted = {ENOBUFS, ENOMEM},
       .others = sending},
      {.call = "sendfile",
       .passing = {EAGAIN, EINTR},
       .outlasted = {ENOMEM},
       .others = {EBADF, ECONNRESET, EFAULT, EINVAL, EIO, EOVERFLOW, EPIPE, ESPIPE}},
      {.call = "sendmmsg",
       .passing = {EAGAIN, EINTR},
       .shortages = {ENOBUFS, ENOMEM},
       .others = sending},
      {.call = "sendmsg",
       .passing = {EAGAIN, EINTR},
       .outlasted = {ENOBUFS, ENOMEM},
       .others = sending},
      {.call = "setsockopt",
       .others = not_a_socket + Errors{EACCES, EADDRINUSE, EADDRNOTAVAIL, ENOBUFS, ENODEV, ENOMEM,
                                       ENOPROTOOPT, EPERM},
       .told_as = {{EINVAL, "this socket refuses that"},
                   {EINVAL, "not a member"},
                   {EADDRINUSE, "a member already"},
                   {EADDRNOTAVAIL, "member"},
                   {ENODEV, "no interface has a route"},
                   {ENOBUFS, "no more groups"}}},
      {.call = "shutdown", .others = {EBADF, EINVAL, ENOTCONN, ENOTSOCK}},
      {.call = "sigaction", .others = {EFAULT, EINVAL}, .told_as = {{0, "it cannot be caught"}}},
      {.call = "sigtimedwait", .passing = {EAGAIN, EINTR, EINVAL}},
      {.call = "socket", .others = of_socket, .told_as = {{0, "address already in use"}}},
      {.call = "unlink",
       .others = bad_path + Errors{EBUSY, EIO, EISDIR, EPERM, EROFS},
       .told_as = {{0, "address already in use"}}},
#if SEINE_HAS_IO_URING
      {.call = "mmap",
       .others = {EACCES, EAGAIN, EBADF, EEXIST, EINVAL, ENFILE, ENODEV, ENOMEM, EOVERFLOW, EPERM,
                  ETXTBSY}},
      {.call = "io_uring_queue_init_params",
       .others = no_descriptor + Errors{EFAULT, EINVAL, EPERM},
       .told_as = {{EINVAL, "Linux 6.1"}}},
      {.call = "io_uring_register", .others = registering},
      {.call = "io_uring_register_buf_ring", .others = registering},
      {.call = "io_uring_enter", .others = entering + Errors{EINTR}},
      {.call = "io_uring_submit", .passing = {EINTR}, .outlasted = entering},
      {.call = "io_uring_submit_and_get_events", .passing = {EINTR}, .outlasted = entering},
      {.call = "io_uring_submit_and_wait", .passing = {EINTR}, .outlasted = entering},
      {.call = "io_uring_submit_and_wait_timeout", .passing = {EINTR}, .outlasted = entering},
      {.call = "request:cancel",
       .passing = {EALREADY, ENOENT},
       .outlasted = of_request + Errors{EBADF, EFAULT, EINVAL}},
      {.call = "request:close", .passing = {EBADF, EDQUOT, EINTR, EIO, ENOSPC}},
      {.call = "request:poll",
       .passing = {ECANCELED, EINTR},
       .shortages = {ENOMEM},
       .others = of_request + Errors{EBADF, EFAULT, EINVAL}},
      {.call = "request:recv",
       .passing = {EAGAIN, ECANCELED, EINTR, ENOBUFS},
       .shortages = {ENOMEM},
       .others = receiving + of_request},
      {.call = "request:send",
       .passing = {EAGAIN, EINTR},
       .outlasted = {ENOBUFS, ENOMEM},
       .others = sending},
      {.call = "request:sendmsg",
       .passing = {EAGAIN, EINTR},
       .outlasted = {ENOBUFS, ENOMEM},
       .others = sending},
#endif
  };
}

}  // namespace

std::vector<Fault> DocumentedErrors::faults_at(const void* site, unsigned skipped) const {
  std::vector<Fault> faults;
  const auto add = [&](const Errors& errors, Span span, bool is_harmless) {
    for (const int error : errors) {
      Fault& fault = faults.emplace_back(Fault{.call = {call, site},
                                               .skipped = skipped,
                                               .error = error,
                                               .span = span,
                                               .is_harmless = is_harmless});
      for (const auto& [which, text] : told_as) {
        if (which == 0 || which == error) fault.told_as.push_back(text);
      }
    }
  };
  add(passing + outlasted, Span::once, true);
  add(shortages + others, Span::once, false);
  add(passing, Span::thrice, true);
  add(outlasted, Span::lasting, true);
  add(shortages, Span::lasting, false);
  return faults;
}

const std::vector<DocumentedErrors>& documented_errors() {
  static const std::vector<DocumentedErrors> table = make_table();
  return table;
}

const DocumentedErrors* errors_of(std::string_view call) {
  const auto row = std::ranges::find(documented_errors(), call, &DocumentedErrors::call);
  return row == documented_errors().end() ? nullptr : &*row;
}

}  // namespace seine::test
