find_package(Protobuf CONFIG REQUIRED)

add_library(fuzz_targets STATIC
  targets.cc text_targets.cc file_targets.cc import_target.cc connect_target.cc mutation.cc libfuzzer_entry.cc)
target_link_libraries(fuzz_targets PUBLIC analyzer_support headrace_connect PRIVATE headrace_stubs)
target_precompile_headers(fuzz_targets REUSE_FROM headrace_base)
add_dependencies(fuzz_targets generated)
set_source_files_properties(targets.cc PROPERTIES COMPILE_DEFINITIONS CORPUS_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}/corpus")
set(spark_jobs ${CMAKE_CURRENT_BINARY_DIR}/spark_jobs)
file(ARCHIVE_EXTRACT INPUT ${PROJECT_SOURCE_DIR}/tests/samples/spark_4.1.tar.xz DESTINATION ${spark_jobs})
set_source_files_properties(import_target.cc PROPERTIES COMPILE_DEFINITIONS SPARK_JOBS="${spark_jobs}")

add_executable(fuzz_replay replay_main.cc)
target_link_libraries(fuzz_replay PRIVATE fuzz_targets)
target_precompile_headers(fuzz_replay REUSE_FROM headrace_base)

# Each target with as many mutations as take it a second or so.
foreach(run IN ITEMS sql:5000 types:20000 datetime:5000 functions:3000 jaas:5000 csv:1500 json:1500
    parquet:1500 delta_log:800 delta_checkpoint:200 deletion_vector:3000 snappy:20000 checkpoint:50
    spark_checkpoint:50 connect_plan:3000)
  string(REPLACE ":" ";" arguments ${run})
  list(GET arguments 0 target)
  add_test(NAME fuzz_${target} COMMAND fuzz_replay ${arguments})
endforeach()

if(HEADRACE_SANITIZERS MATCHES "fuzzer-no-link")
  add_executable(fuzz libfuzzer_entry.cc)
  target_link_libraries(fuzz PRIVATE fuzz_targets)
  target_link_options(fuzz PRIVATE -fsanitize=fuzzer)
endif()
