# Each check_NAME.c is a program for the container that `run` boots, and so is no ctest test.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/service)

add_custom_target(service_checks)
add_dependencies(service_checks agentctl agentd toolworker)

file(GLOB checks CONFIGURE_DEPENDS check_*.c)
foreach(source ${checks})
	get_filename_component(name ${source} NAME_WE)
	add_executable(${name} EXCLUDE_FROM_ALL ${source} machine.c)
	target_link_libraries(${name} support)
	add_dependencies(service_checks ${name})
endforeach()
