#include "udf/python_worker.h"

#include <array>
#include <cerrno>
#include <csignal>

#include <fmt/format.h>
#include <poll.h>
#include <sys/socket.h>

#include "common/cancellation.h"
#include "udf/python.h"

namespace headrace {
namespace {

constexpr int kExitGraceMillis = 2000;

Command worker_command(const std::string& module) {
  Command command = python_command(module);
  command.is_background = true;
  command.environment["PYTHONUNBUFFERED"] = "1";
  return command;
}

}  // namespace

PythonWorker::PythonWorker(const std::string& module, std::stop_token stop)
    : process_(worker_command(module)), stop_(std::move(stop)) {}

PythonWorker::~PythonWorker() {
  if (is_busy_) return;
  ::shutdown(process_.socket(), SHUT_WR);
  pollfd hangup{.fd = process_.socket(), .events = POLLIN};
  ::poll(&hangup, 1, kExitGraceMillis);
}

Json PythonWorker::call(Json request, std::string_view payload) {
  throw_if_cancelled(stop_);
  const std::stop_callback interrupt(stop_, [socket = process_.socket()] { ::shutdown(socket, SHUT_RDWR); });
  is_busy_ = true;
  request["payload_bytes"] = payload.size();
  send(to_text(request) + '\n');
  send(payload);
  Json reply = Json::parse(receive_line(), nullptr, false);
  if (!reply.is_object()) throw internal_error("The Python worker's answer is not a JSON object.");
  is_busy_ = false;
  return reply;
}

void PythonWorker::send(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t sent = ::send(process_.socket(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
    if (sent >= 0) {
      bytes.remove_prefix(sent);
    } else if (errno != EINTR) {
      fail();
    }
  }
}

// Nothing follows an answer until the next request, so there is never a remainder to keep.
std::string PythonWorker::receive_line() {
  std::string line;
  std::array<char, 4096> buffer{};
  while (!line.ends_with('\n')) {
    const ssize_t received = ::recv(process_.socket(), buffer.data(), buffer.size(), 0);
    if (received > 0) {
      line.append(buffer.data(), received);
    } else if (received == 0 || errno != EINTR) {
      fail();
    }
  }
  return line;
}

void PythonWorker::fail() {
  throw_if_cancelled(stop_);
  process_.send_signal(SIGKILL);  // a process that is already exiting keeps its own status
  throw Error(
      ErrorKind::kSpark, "HEADRACE_PYTHON_WORKER_CRASHED",
      fmt::format("Python worker exited unexpectedly (crashed) with status {}. What it printed is in the "
                  "server's standard error.",
                  process_.wait()));
}

}  // namespace headrace
