find_package(Parquet CONFIG REQUIRED)
target_link_libraries(headrace_formats PRIVATE Parquet::parquet_shared)
