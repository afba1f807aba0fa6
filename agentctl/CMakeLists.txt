pkg_check_modules(AGENTCTL REQUIRED IMPORTED_TARGET libedit md4c)

folder_sources(sources)
add_library(agentctl_parts STATIC ${sources})
target_link_libraries(agentctl_parts PUBLIC common PkgConfig::AGENTCTL)

# The assembler embeds the demo's files, and the compiler does not report them as dependencies.
file(GLOB demo_files CONFIGURE_DEPENDS demo/*)
set_source_files_properties(commands/demo.c PROPERTIES
	OBJECT_DEPENDS "${demo_files}"
	COMPILE_DEFINITIONS DEMO_DIR="${CMAKE_CURRENT_SOURCE_DIR}/demo")

add_executable(agentctl main.c)
target_link_libraries(agentctl agentctl_parts)
install(TARGETS agentctl)
