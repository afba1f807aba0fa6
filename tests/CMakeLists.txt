pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
add_compile_definitions(BUILD_DIR="${PROJECT_BINARY_DIR}" SOURCE_DIR="${PROJECT_SOURCE_DIR}")
add_compile_options(-Wno-unused-parameter) # cmocka passes every test a state

file(GLOB sources CONFIGURE_DEPENDS support/*.c)
add_library(support STATIC ${sources})
target_link_libraries(support PUBLIC policy PkgConfig::CMOCKA)

foreach(program syscall without_namespaces)
	add_executable(${program} support/programs/${program}.c)
	target_link_libraries(${program} policy)
	add_dependencies(support ${program})
endforeach()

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

add_subdirectory(service)

add_executable(judge_scripts bench/judge_scripts.c)
target_link_libraries(judge_scripts policy)

# Each fuzz/NAME.c is the libFuzzer program fuzz_NAME, in a build that is instrumented for it.
if(CMAKE_C_FLAGS MATCHES "fuzzer-no-link")
	file(GLOB fuzzers CONFIGURE_DEPENDS fuzz/*.c)
	foreach(source ${fuzzers})
		get_filename_component(name ${source} NAME_WE)
		add_executable(fuzz_${name} ${source})
		target_link_libraries(fuzz_${name} policy -fsanitize=fuzzer)
	endforeach()
endif()
