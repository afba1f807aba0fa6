pkg_check_modules(SQLITE REQUIRED sqlite3>=3.38)

folder_sources(sources)
add_library(common STATIC ${sources})
target_link_libraries(common PUBLIC PkgConfig::BASE)
# Only a program that calls database.c gets it from the archive, and has to link SQLite.
target_include_directories(common PRIVATE ${SQLITE_INCLUDE_DIRS})
