pkg_check_modules(TOOLWORKER REQUIRED IMPORTED_TARGET libpcre2-8 sqlite3)

folder_sources(sources)
add_library(toolworker_parts STATIC ${sources})
target_link_libraries(toolworker_parts PUBLIC policy PkgConfig::TOOLWORKER)

add_executable(toolworker main.c)
target_link_libraries(toolworker toolworker_parts)
