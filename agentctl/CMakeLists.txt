pkg_check_modules(AGENTCTL REQUIRED IMPORTED_TARGET libedit md4c)

folder_sources(sources)
add_library(agentctl_parts STATIC ${sources})
target_link_libraries(agentctl_parts PUBLIC common PkgConfig::AGENTCTL)

# The assembler embeds these files, and the compiler does not report them as dependencies.
file(GLOB embedded CONFIGURE_DEPENDS demo/* exec/profiles/*)
set_source_files_properties(commands/demo.c exec/profile.c PROPERTIES
	OBJECT_DEPENDS "${embedded}"
	COMPILE_DEFINITIONS EMBED_DIR="${CMAKE_CURRENT_SOURCE_DIR}")

add_executable(agentctl main.c)
target_link_libraries(agentctl agentctl_parts)
install(TARGETS agentctl)
