#pragma once

#include <functional>
#include <stop_token>

#include "connect/client.h"
#include "connect/protocol.h"

// What the service's three main calls do, apart from their transport.
namespace headrace::connect {

// Runs a query or a command, and hands on each response, which lacks its ids.
void execute_plan(const proto::Plan& plan, Client& client, const std::stop_token& stop,
                  const std::function<void(proto::ExecutePlanResponse)>& respond);

void analyze_plan(const proto::AnalyzePlanRequest& request, Client& client,
                  proto::AnalyzePlanResponse& response);

void configure(const proto::ConfigRequest& request, Session& session, proto::ConfigResponse& response);

}  // namespace headrace::connect
