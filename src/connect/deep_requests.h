#pragma once

// Included by the generated service, ahead of any use of these two requests.

#include <google/protobuf/io/coded_stream.h>
#include <grpcpp/impl/proto_utils.h>
#include <spark/connect/base.pb.h>

namespace headrace::connect {

// Parses a request as deeply nested as Spark allows. Protobuf's own limit is a chain of 46 withColumn()
// calls.
struct DeepRequestTraits : grpc::SerializationTraits<grpc::protobuf::MessageLite> {
  static grpc::Status Deserialize(grpc::ByteBuffer* buffer, grpc::protobuf::MessageLite* request) {
    static constexpr int kMostLevels = 1024;
    bool is_parsed = false;
    if (buffer != nullptr) {
      grpc::ProtoBufferReader reader(buffer);
      google::protobuf::io::CodedInputStream input(&reader);
      input.SetRecursionLimit(kMostLevels);
      is_parsed = reader.status().ok() && request->ParseFromCodedStream(&input);
    }
    if (buffer != nullptr) {
      buffer->Clear();
    }
    return is_parsed
               ? grpc::Status::OK
               : grpc::Status(
                     grpc::StatusCode::INVALID_ARGUMENT,
                     "[HEADRACE_QUERY_TOO_DEEP] The plan is malformed, or nests more than 1024 messages.");
  }
};

}  // namespace headrace::connect

template <>
class grpc::SerializationTraits<spark::connect::ExecutePlanRequest>
    : public headrace::connect::DeepRequestTraits {};

template <>
class grpc::SerializationTraits<spark::connect::AnalyzePlanRequest>
    : public headrace::connect::DeepRequestTraits {};
