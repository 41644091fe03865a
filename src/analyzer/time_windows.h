#pragma once

#include <string_view>

#include "analyzer/scope.h"

namespace headrace::analysis {

// window, session_window and window_time. Unlike other functions they keep the event-time mark.
bool is_time_window_function(std::string_view name);

bool is_session_window(const Attribute& column);

// `input` with the function's result as its last column.
PlanPtr add_time_window_column(std::string_view function, const Terms& arguments, const PlanPtr& input,
                               Context& context);

}  // namespace headrace::analysis
