#pragma once

namespace headrace {

class FunctionTable;

// One for each file in scalar/ and aggregate/. The registry calls them all, which no linker can drop.

void register_arithmetic(FunctionTable& table);
void register_predicates(FunctionTable& table);
void register_structs(FunctionTable& table);

void register_totals(FunctionTable& table);
void register_selections(FunctionTable& table);

}  // namespace headrace
