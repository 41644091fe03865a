#pragma once

#include <string>
#include <string_view>

#include "connect/protocol.h"
#include "types/data_type.h"

namespace headrace::connect {

DataType to_type(const proto::DataType& type);
void to_proto(const DataType& type, proto::DataType& out);

// A column's metadata as Field holds it. Throws unless the text is a JSON object or empty.
std::string to_metadata(std::string_view text);

// Clients give a type as Spark's JSON, as a list of columns in DDL, or by its SQL name.
DataType parse_client_type(std::string_view text);
// The same for a struct.
Schema parse_client_schema(std::string_view text);

}  // namespace headrace::connect
