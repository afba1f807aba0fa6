cmake_minimum_required(VERSION 3.22)
project(agentd VERSION 0.1.0 LANGUAGES C
	DESCRIPTION "A privilege-separated, sandboxed tool daemon for LLM agents")

option(AGENTD_WERROR "Treat warnings as errors" OFF)
option(AGENTD_SANITIZE "Build with ASan and UBSan" OFF)
option(BUILD_TESTING "Build the tests" ON)

if(NOT CMAKE_BUILD_TYPE)
	set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_C_FLAGS_RELEASE "-O2") # without NDEBUG: assertions stay on
set(CMAKE_C_STANDARD 17)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

include(GNUInstallDirs)
find_package(PkgConfig REQUIRED)
pkg_check_modules(BASE REQUIRED IMPORTED_TARGET glib-2.0>=2.74 jansson>=2.14 libsystemd)

include_directories(${PROJECT_SOURCE_DIR})
add_compile_definitions(_GNU_SOURCE AGENTD_VERSION="${PROJECT_VERSION}"
	GLIB_VERSION_MIN_REQUIRED=GLIB_VERSION_2_74 GLIB_VERSION_MAX_ALLOWED=GLIB_VERSION_2_74)
add_compile_options(-Wall -Wextra -Wshadow -Wformat=2 -Wno-format-nonliteral -Wvla
	-Wstrict-prototypes -Wmissing-prototypes -Wno-missing-field-initializers
	-fstack-protector-strong -fstack-clash-protection)
add_link_options(-pie -Wl,-z,relro,-z,now,--as-needed)

if(AGENTD_WERROR)
	add_compile_options(-Werror)
endif()
if(AGENTD_SANITIZE)
	add_compile_options(-g -O1 -fsanitize=address,undefined -fno-sanitize-recover=all
		-fno-omit-frame-pointer)
	add_link_options(-fsanitize=address,undefined)
else()
	add_compile_options("$<$<NOT:$<CONFIG:Debug>>:-U_FORTIFY_SOURCE;-D_FORTIFY_SOURCE=3>")
endif()

# Sets `result` to the C files in and below the current folder, except main.c.
function(folder_sources result)
	file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
	list(REMOVE_ITEM sources ${CMAKE_CURRENT_SOURCE_DIR}/main.c)
	set(${result} ${sources} PARENT_SCOPE)
endfunction()

foreach(folder common policy toolworker agentd agentctl docs/man systemd)
	add_subdirectory(${folder})
endforeach()

if(BUILD_TESTING)
	enable_testing()
	add_subdirectory(tests)
endif()
