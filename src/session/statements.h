#pragma once

#include <stop_token>
#include <string_view>

#include "session/session.h"

namespace headrace {

// Carries out a command at once, and returns its result as a query. A SELECT is only returned.
QueryPtr run_statement(Session& session, const Statement& statement, const std::stop_token& stop = {});

QueryPtr run_sql(Session& session, std::string_view text, const std::stop_token& stop = {});

}  // namespace headrace
