pkg_check_modules(SECCOMP REQUIRED IMPORTED_TARGET GLOBAL libseccomp)

folder_sources(sources)
add_library(policy STATIC ${sources})
target_link_libraries(policy PUBLIC common PkgConfig::SECCOMP)
