#pragma once

#include <memory>
#include <string>

#include "session/engine.h"

namespace headrace {

struct ServerAddress {
  std::string host = "127.0.0.1";
  int port = 15002;  // 0 picks a free one
};

// Serves the Spark Connect protocol on threads of its own. The engine must outlive it.
class ConnectServer {
 public:
  // Listens once this returns. Throws if the address cannot be bound.
  ConnectServer(Engine& engine, const ServerAddress& address);
  ~ConnectServer();

  int port() const;

  // Stops all queries cleanly, cancels the requests in progress and stops listening. The destructor does too.
  void shutdown();

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace headrace
