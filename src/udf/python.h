#pragma once

#include <string>

#include "udf/child_process.h"

namespace headrace {

// Runs a module of the headrace package. The interpreter is PYSPARK_PYTHON, else the python3 on PATH if it
// has PySpark, else the one that the server was built with.
Command python_command(const std::string& module);

}  // namespace headrace
