# Each NAME.c is the libFuzzer program fuzz_NAME, in a build that is instrumented for it.
file(GLOB sources CONFIGURE_DEPENDS *.c)
file(GLOB support CONFIGURE_DEPENDS support/*.c)

if(NOT CMAKE_C_FLAGS MATCHES "fuzzer-no-link")
	# Never built: it tells the linters how these files are compiled.
	add_library(fuzz_sources OBJECT EXCLUDE_FROM_ALL ${sources} ${support})
	target_link_libraries(fuzz_sources common)
	return()
endif()

add_library(fuzz_support OBJECT ${support})
target_link_libraries(fuzz_support common)

foreach(source ${sources})
	get_filename_component(name ${source} NAME_WE)
	add_executable(fuzz_${name} ${source})
	target_link_libraries(fuzz_${name} fuzz_support -fsanitize=fuzzer)

	# The programs' parts share some names, so a target gets only those that it includes.
	file(READ ${source} text)
	if(text MATCHES "#include \"toolworker/host/injector/")
		target_link_libraries(fuzz_${name} injector_parts)
	elseif(text MATCHES "#include \"(agentctl|agentd|toolworker)/")
		target_link_libraries(fuzz_${name} ${CMAKE_MATCH_1}_parts)
	else()
		target_link_libraries(fuzz_${name} policy)
	endif()

	string(REGEX MATCHALL "STAND_IN\\([^,]+, [a-z0-9_]+" stand_ins "${text}")
	list(TRANSFORM stand_ins REPLACE ".*, " "-Wl,--wrap=")
	target_link_options(fuzz_${name} PRIVATE ${stand_ins})
	set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${source})
endforeach()
