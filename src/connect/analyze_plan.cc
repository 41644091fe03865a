#include <spark/connect/base.pb.h>

#include "connect/data_types.h"
#include "connect/errors.h"
#include "connect/relations.h"
#include "connect/requests.h"

namespace headrace::connect {
namespace {

// The release of Spark whose behaviour Headrace has.
constexpr std::string_view kSparkVersion = "4.1.2";

}  // namespace

void analyze_plan(const proto::AnalyzePlanRequest& request, Client& client,
                  proto::AnalyzePlanResponse& response) {
  using Request = proto::AnalyzePlanRequest;
  const auto analyzed = [&](const proto::Relation& relation) {
    return client.session->analyze(to_query(relation, client));
  };
  switch (request.analyze_case()) {
    case Request::kSchema:
      return to_proto(DataType::structure(schema_of(analyzed(request.schema().plan().root())->output)),
                      *response.mutable_schema()->mutable_schema());
    case Request::kExplain: {
      const auto mode = request.explain().explain_mode();
      const bool extended =
          mode == Request::Explain::EXPLAIN_MODE_EXTENDED || mode == Request::Explain::EXPLAIN_MODE_COST;
      const QueryPtr query = to_query(request.explain().plan().root(), client);
      return response.mutable_explain()->set_explain_string(
          as_utf8(client.session->explain(query, extended)));
    }
    case Request::kIsStreaming:
      return response.mutable_is_streaming()->set_is_streaming(
          is_streaming(*analyzed(request.is_streaming().plan().root())));
    case Request::kIsLocal:
      return response.mutable_is_local()->set_is_local(request.is_local().plan().root().has_local_relation());
    case Request::kSparkVersion:
      return response.mutable_spark_version()->set_version(kSparkVersion);
    case Request::kDdlParse:
      return to_proto(parse_client_type(request.ddl_parse().ddl_string()),
                      *response.mutable_ddl_parse()->mutable_parsed());
    // Persisting is a hint that Headrace does not take, and the storage level says so.
    case Request::kPersist:
      analyzed(request.persist().relation());
      response.mutable_persist();
      return;
    case Request::kUnpersist:
      response.mutable_unpersist();
      return;
    case Request::kGetStorageLevel:
      return response.mutable_get_storage_level()->mutable_storage_level()->set_replication(1);
    default:
      throw unsupported_case<Request>("The analysis", request.analyze_case());
  }
}

}  // namespace headrace::connect
