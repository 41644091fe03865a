#pragma once

#include <stop_token>

#include "session/session.h"

// Creating, filling and dropping the tables of a session's catalog.
namespace headrace {

void create_table(Session& session, const statement::CreateTable& create, const std::stop_token& stop = {});
void drop_table(Session& session, const statement::DropTable& drop);
// Casts each column to the type of the table's. Columns that are not listed get null.
void insert(Session& session, const statement::Insert& insert, const std::stop_token& stop = {});

// The statement that creates the table `name` in the form that a DataFrame's writer describes.
statement::CreateTable table_definition(const TableName& name, const DataSource& target);
// DataFrameWriter.saveAsTable(), which matches the columns of an existing table by name.
void save_as_table(Session& session, const QueryPtr& query, const TableName& name, const DataSource& target,
                   SaveMode mode, const std::stop_token& stop = {});

// Where rows for this table are written, with the writer's `options` on top of the table's own.
// Throws if `format` is given and is not the table's.
DataSource write_target(const TableEntry& table, std::string_view format = {}, const Options& options = {});

}  // namespace headrace
