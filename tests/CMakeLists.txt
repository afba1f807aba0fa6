pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)
pkg_check_modules(SQLITE REQUIRED IMPORTED_TARGET sqlite3)

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
add_compile_definitions(BUILD_DIR="${PROJECT_BINARY_DIR}" SOURCE_DIR="${PROJECT_SOURCE_DIR}")
add_compile_definitions(IS_RELEASE=$<AND:$<CONFIG:Release>,$<NOT:$<BOOL:${AGENTD_SANITIZE}>>>)
add_compile_options(-Wno-unused-parameter) # cmocka passes every test a state

file(GLOB sources CONFIGURE_DEPENDS support/*.c)
add_library(support STATIC ${sources})
target_link_libraries(support PUBLIC policy PkgConfig::CMOCKA PkgConfig::SQLITE)

foreach(program mcp_server syscall without_namespaces)
	add_executable(${program} support/programs/${program}.c)
	target_link_libraries(${program} policy)
	add_dependencies(support ${program})
endforeach()

pkg_check_modules(OPENSSL REQUIRED IMPORTED_TARGET openssl)
add_executable(https_server support/programs/https_server.c)
target_link_libraries(https_server common PkgConfig::OPENSSL)
add_dependencies(support https_server)

add_executable(odd_toolworker support/programs/odd_toolworker.c)
target_link_libraries(odd_toolworker toolworker_parts)
add_library(probe MODULE support/programs/probe.c)
set_target_properties(probe PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
add_dependencies(support probe)

# Each FOLDER/test_NAME.c is a program, and the ctest test FOLDER/NAME. It can call the parts of the
# program that its folder is named after.
file(GLOB tests CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */test_*.c)
foreach(source ${tests})
	string(REGEX MATCH "^(.+)/test_(.+)\\.c$" matched ${source})
	set(folder ${CMAKE_MATCH_1})
	set(name ${CMAKE_MATCH_2})
	add_executable(${folder}_${name} ${source})
	target_link_libraries(${folder}_${name} support $<TARGET_NAME_IF_EXISTS:${folder}_parts>)
	add_test(NAME ${folder}/${name} COMMAND ${folder}_${name})
	set_tests_properties(${folder}/${name} PROPERTIES TIMEOUT 300)
endforeach()

# The longest start first, or a first run ends with one of them alone.
set_tests_properties(toolworker/workflows toolworker/workloads toolworker/undo_generated
	PROPERTIES COST 100)
add_dependencies(toolworker_boundary odd_toolworker)

add_executable(check_promises releases/check_promises.c) # releases/run starts it
target_link_libraries(check_promises support)

add_subdirectory(service)

file(GLOB sources CONFIGURE_DEPENDS bench/*.c)
list(FILTER sources EXCLUDE REGEX judge_scripts)
add_executable(bench ${sources})
target_link_libraries(bench common)

add_executable(judge_scripts bench/judge_scripts.c)
target_link_libraries(judge_scripts policy)

add_subdirectory(fuzz)
