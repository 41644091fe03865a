find_package(Arrow CONFIG REQUIRED)
find_package(ArrowCompute CONFIG REQUIRED)
find_package(fmt CONFIG REQUIRED)
find_package(nlohmann_json CONFIG REQUIRED)
find_package(Threads REQUIRED)

# What every layer may use, and the one precompiled header that they share.
file(CONFIGURE OUTPUT base.cc CONTENT "")
add_library(headrace_base STATIC ${PROJECT_BINARY_DIR}/base.cc)
target_include_directories(headrace_base PUBLIC ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(headrace_base PUBLIC
  Arrow::arrow_shared ArrowCompute::arrow_compute_shared fmt::fmt nlohmann_json::nlohmann_json Threads::Threads)
target_precompile_headers(headrace_base PRIVATE
  <algorithm> <chrono> <condition_variable> <filesystem> <functional> <map> <memory> <mutex> <optional>
  <ranges> <set> <span> <stop_token> <string> <thread> <unordered_map> <unordered_set> <variant> <vector>
  <arrow/api.h> <fmt/format.h> <fmt/ranges.h> <nlohmann/json.hpp>)

if(HEADRACE_SANITIZERS STREQUAL "thread")
  # Under TSan, Abseil's headers call a function that its prebuilt library has only inline.
  file(CONFIGURE OUTPUT abseil.cc CONTENT "#include <absl/synchronization/mutex.h>\nvoid absl::Mutex::Dtor() {}\n")
  target_sources(headrace_base PRIVATE ${PROJECT_BINARY_DIR}/abseil.cc)
endif()

# Makes the library headrace_<layer> of each folder src/<layer>, linked to the layer before it.
# A folder's libraries.cmake names the outside libraries that only it uses.
function(headrace_layers)
  set(below headrace_base)
  foreach(layer IN LISTS ARGN)
    set(folder ${PROJECT_SOURCE_DIR}/src/${layer})
    file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.cc)
    list(FILTER sources EXCLUDE REGEX "/cli/(main|allocator)\\.cc$")  # the program's own
    add_library(headrace_${layer} STATIC ${PROJECT_BINARY_DIR}/base.cc ${sources})
    target_link_libraries(headrace_${layer} PUBLIC ${below})
    target_precompile_headers(headrace_${layer} REUSE_FROM headrace_base)
    file(GLOB libraries CONFIGURE_DEPENDS ${folder}/libraries.cmake)
    if(libraries)
      include(${libraries})
    endif()
    set(below headrace_${layer})
  endforeach()
  set(HEADRACE_LAYERS ${ARGN} PARENT_SCOPE)
endfunction()
