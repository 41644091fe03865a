#pragma once

#include "functions/call_site.h"
#include "functions/column.h"

namespace headrace {

// Like out.finish_maps(), but throws if a key is null, or is repeated in its map.
ArrayPtr finish_checked_maps(OffsetWriter& out, const DataType& type, const ArrayPtr& keys,
                             const ArrayPtr& values);

// The value for a key, or null.
BoundScalar bind_map_lookup(const CallSite& call);

}  // namespace headrace
