pkg_check_modules(SECCOMP REQUIRED IMPORTED_TARGET GLOBAL libseccomp)

folder_sources(sources)
add_library(policy STATIC ${sources})
target_link_libraries(policy PUBLIC common PkgConfig::SECCOMP)

# The default policy is compiled in, as a list of bytes.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS default.policy)
file(READ default.policy bytes HEX)
string(REGEX REPLACE "(..)" "'\\\\x\\1'," bytes "${bytes}")
file(CONFIGURE OUTPUT default.policy.inc CONTENT "${bytes}\n" @ONLY)
target_include_directories(policy PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
