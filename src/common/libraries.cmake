find_package(spdlog CONFIG REQUIRED)
target_link_libraries(headrace_common PRIVATE spdlog::spdlog)
# The library's definitions differ from those that the precompiled header was made with.
set_source_files_properties(${folder}/log.cc PROPERTIES SKIP_PRECOMPILE_HEADERS ON)
