# The last resort for finding Python: the interpreter and the package that the server was built beside.
find_program(HEADRACE_PYTHON python3 REQUIRED)
set_source_files_properties(${CMAKE_CURRENT_LIST_DIR}/python.cc PROPERTIES COMPILE_DEFINITIONS
  "HEADRACE_BUILD_PYTHON=\"${HEADRACE_PYTHON}\";HEADRACE_PACKAGE_FOLDER=\"${PROJECT_SOURCE_DIR}/python\"")
