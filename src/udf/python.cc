#include "udf/python.h"

#include <cstdlib>
#include <string_view>

#include "common/error.h"

namespace headrace {
namespace {

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

bool can_run_client(const std::string& python) {
  constexpr const char* kProbe =
      "import sys; from importlib.util import find_spec; "
      "sys.exit(sys.version_info < (3, 12) or not all(map(find_spec, ['pyspark', 'grpc', 'pyarrow'])))";
  try {
    return ChildProcess({.arguments = {python, "-c", kProbe}, .is_background = true}).wait() == 0;
  } catch (const Error&) {
    return false;
  }
}

std::string find_interpreter() {
  if (std::string chosen = variable("PYSPARK_PYTHON"); !chosen.empty()) return chosen;
  return can_run_client("python3") ? "python3" : HEADRACE_BUILD_PYTHON;
}

}  // namespace

Command python_command(const std::string& module) {
  std::string path = variable("PYTHONPATH");
  path += path.empty() ? HEADRACE_PACKAGE_FOLDER : ":" HEADRACE_PACKAGE_FOLDER;
  // -P keeps whatever is in the working folder from standing in for a package.
  return {{find_interpreter(), "-P", "-m", "headrace." + module}, {{"PYTHONPATH", path}}};
}

}  // namespace headrace
