pkg_check_modules(AGENTD REQUIRED IMPORTED_TARGET libcurl>=7.85 sqlite3>=3.37)

folder_sources(sources)
add_library(agentd_parts STATIC ${sources})
target_link_libraries(agentd_parts PUBLIC policy PkgConfig::AGENTD)

add_executable(agentd main.c)
target_link_libraries(agentd agentd_parts)
install(TARGETS agentd)
