#pragma once

#include "connect/protocol.h"
#include "session/session.h"

namespace headrace::connect {

// Carries out a method of spark.catalog, and returns its result in the columns that the client expects.
QueryPtr run_catalog_call(const proto::Catalog& call, Session& session);

}  // namespace headrace::connect
