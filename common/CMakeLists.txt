folder_sources(sources)
add_library(common STATIC ${sources})
target_link_libraries(common PUBLIC PkgConfig::BASE)
