pkg_check_modules(INJECTOR REQUIRED IMPORTED_TARGET libcurl>=7.85 libmicrohttpd>=0.9.75 openssl>=3)

folder_sources(sources)
add_library(injector_parts STATIC ${sources})
target_link_libraries(injector_parts PUBLIC policy PkgConfig::INJECTOR)

# The toolworker looks for it in ../libexec from its own folder.
add_executable(agentd-injector main.c)
target_link_libraries(agentd-injector injector_parts)
set_target_properties(agentd-injector PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/libexec)
install(TARGETS agentd-injector DESTINATION libexec)
