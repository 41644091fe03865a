#pragma once

#include "common/json.h"
#include "types/data_type.h"

namespace headrace {

// Spark's JSON form of a type, as in StructType.json() and Delta's schemaString.
Json type_to_json(const DataType& type);
DataType type_from_json(const Json& json);

}  // namespace headrace
