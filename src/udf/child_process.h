#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include <sys/types.h>

#include "storage/descriptor.h"

namespace headrace {

struct Command {
  std::vector<std::string> arguments;              // the program first; it is looked up on PATH
  std::map<std::string, std::string> environment;  // on top of this process's
  bool is_background = false;                      // then Ctrl-C does not reach it, and it has no input
};

// A running program that shares this one's output. Its descriptor 3 is a socket to this process, so each
// side can tell when the other has gone. Destroying it kills the program. Not thread-safe.
class ChildProcess {
 public:
  // Throws if the program cannot be started.
  explicit ChildProcess(const Command& command);
  ChildProcess(const ChildProcess&) = delete;
  ChildProcess& operator=(const ChildProcess&) = delete;
  ~ChildProcess();

  int socket() const { return socket_.get(); }

  void send_signal(int signal);
  // The exit status as a shell gives it: 128 plus the number of a fatal signal.
  int wait();
  std::optional<int> status_if_ended();

 private:
  void reap(int flags);

  Descriptor socket_;
  pid_t id_ = 0;
  std::optional<int> status_;
};

}  // namespace headrace
