find_package(CLI11 CONFIG REQUIRED)

add_executable(headrace ${CMAKE_CURRENT_LIST_DIR}/main.cc)
target_link_libraries(headrace PRIVATE headrace_cli CLI11::CLI11)
if(NOT HEADRACE_SANITIZERS)  # which bring their own allocators
  find_library(JEMALLOC_LIBRARY jemalloc REQUIRED)
  target_sources(headrace PRIVATE ${CMAKE_CURRENT_LIST_DIR}/allocator.cc)
  target_link_libraries(headrace PRIVATE ${JEMALLOC_LIBRARY})
endif()
target_compile_definitions(headrace_cli PUBLIC HEADRACE_VERSION="${PROJECT_VERSION}")

find_library(EDIT_LIBRARY edit REQUIRED)
target_link_libraries(headrace_cli PRIVATE ${EDIT_LIBRARY})
