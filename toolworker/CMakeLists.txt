pkg_check_modules(TOOLWORKER REQUIRED IMPORTED_TARGET libpcre2-8 sqlite3 libzstd libgcrypt zlib)

add_subdirectory(host/injector)

folder_sources(sources)
list(FILTER sources EXCLUDE REGEX "/host/injector/[^/]+$")
add_library(toolworker_parts STATIC ${sources})
target_link_libraries(toolworker_parts PUBLIC policy PkgConfig::TOOLWORKER)

add_executable(toolworker main.c)
target_link_libraries(toolworker toolworker_parts)

# The library for users' own toolworkers: all of the above as one object, in which only the names
# in tool.h stay visible, so that none of ours can clash with theirs.
set(library ${CMAKE_CURRENT_BINARY_DIR}/libtoolworker.a)
add_custom_command(OUTPUT ${library}
	COMMAND ${CMAKE_LINKER} -r -u toolworker_main -o whole.o $<TARGET_FILE:toolworker_parts>
		$<TARGET_FILE:policy> $<TARGET_FILE:common>
	COMMAND ${CMAKE_OBJCOPY} -G toolworker_main -G tool_failure -G workspace_open whole.o
	COMMAND ${CMAKE_AR} rcs ${library} whole.o
	DEPENDS toolworker_parts policy common
	BYPRODUCTS whole.o)
add_custom_target(toolworker_library DEPENDS ${library})
add_dependencies(toolworker toolworker_library agentd-injector)

file(RELATIVE_PATH pkgconfig_to_include ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig
	${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(toolworker.pc.in toolworker.pc @ONLY)
install(FILES ${library} DESTINATION ${CMAKE_INSTALL_LIBDIR})
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/toolworker.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
install(FILES tool.h DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/toolworker)
install(TARGETS toolworker)
