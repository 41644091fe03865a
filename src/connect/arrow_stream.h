#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>

#include "session/session.h"

// Rows as they travel to and from a client: Arrow's IPC streams.
namespace headrace::connect {

// The rows of all the streams, validated and brought to `declared`, or else to the types they came in.
std::shared_ptr<const Table> decode_table(std::span<const std::string> streams,
                                          std::optional<Schema> declared, const Settings& settings);

// A whole stream of one record batch.
std::string encode_batch(const Schema& schema, const Batch& batch);

// Encodes a result as one or more streams of a size that suits a message, freeing its batches as it goes.
void encode_result(QueryResult result, const std::function<void(std::string stream, int64_t rows)>& emit);

}  // namespace headrace::connect
