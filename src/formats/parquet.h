#pragma once

#include <memory>
#include <string_view>

#include "common/options.h"
#include "common/settings.h"
#include "formats/file_format.h"

namespace headrace {

std::shared_ptr<const FileFormat> make_parquet_format(const Options& options, const Settings& settings);

class FooterCache;

struct ParquetReading {
  std::shared_ptr<const FooterCache> footers;  // may be null
  // Adds a last column of longs: each row's position in its file.
  bool gives_positions = false;
  // If the request's conditions know the columns by other names: the path in the schema, if there is one.
  std::function<std::optional<ColumnPath>(ColumnPath)> stored_path;
};

// Finds each column by name, ignoring case, and gives nulls for one that a file lacks.
FileReader make_parquet_reader(Storage& storage, const Schema& schema, const ScanRequest& request,
                               ParquetReading reading = {});

Schema read_parquet_schema(Storage& storage, const std::string& path);

// The entry of a field's metadata that is written as its id.
inline constexpr std::string_view kFieldIdKey = "parquet.field.id";

// `schema`, in which each field that has an id bears the name that this id has in the file. If the file lacks
// the id, it lacks the name too.
Schema with_names_by_field_id(Schema schema, Storage& storage, const std::string& path);

struct ParquetWriteOptions {
  bool writes_int96 = false;  // the old form of TIMESTAMP, without statistics
  bool has_page_checksums = false;
};

// `codec` is one of Spark's names, such as "snappy" or "none".
FileEncoding make_parquet_encoding(const Schema& schema, std::string_view codec, ParquetWriteOptions options);

// The footer's entry for a schema in Spark's JSON form.
inline constexpr std::string_view kSparkSchemaKey = "org.apache.spark.sql.parquet.row.metadata";

}  // namespace headrace
