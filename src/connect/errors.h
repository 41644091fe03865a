#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "common/error.h"

namespace grpc {
class Status;
}

namespace headrace::connect {

// The JVM class by which a client picks its exception's type.
std::string_view java_class(ErrorKind kind);

// The text with every byte that is not UTF-8 replaced, as the protocol's strings require.
std::string as_utf8(std::string_view text);

// The status that makes a client raise this error. One that is too long for a status is cut short and handed
// to `keep`, which returns the id under which the client can fetch it, or nothing.
grpc::Status to_status(const Error& error, const std::function<std::string(const Error&)>& keep);

}  // namespace headrace::connect
