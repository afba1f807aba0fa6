# What is installed beside the programs. Nothing goes to /etc, so any prefix works: the
# configuration is copied there by tmpfiles.conf and agentd-add-workspace.

# Installs a file with @bindir@ and @datadir@ filled in. That waits for the install itself, since
# `cmake --install --prefix` and CPack each choose their own prefix.
function(install_filled source folder name)
	set(filled ${CMAKE_CURRENT_BINARY_DIR}/filled/${folder}/${name})
	install(CODE "
		cmake_path(ABSOLUTE_PATH CMAKE_INSTALL_PREFIX OUTPUT_VARIABLE prefix)
		cmake_path(APPEND prefix [[${CMAKE_INSTALL_BINDIR}]] OUTPUT_VARIABLE bindir)
		cmake_path(APPEND prefix [[${CMAKE_INSTALL_DATADIR}]] OUTPUT_VARIABLE datadir)
		configure_file([[${CMAKE_CURRENT_SOURCE_DIR}/${source}]] [[${filled}]] @ONLY)")
	install(FILES ${filled} DESTINATION ${folder} ${ARGN})
	# Or `sudo cmake --install` would leave root's files in the build folder.
	install(CODE "file(REMOVE_RECURSE [[${CMAKE_CURRENT_BINARY_DIR}/filled]])")
endfunction()

foreach(manager system user)
	foreach(unit agentd toolworker@)
		install(FILES ${manager}/${unit}.socket DESTINATION lib/systemd/${manager})
		install_filled(${manager}/${unit}.service.in lib/systemd/${manager} ${unit}.service)
	endforeach()
endforeach()

install(FILES sysusers.conf DESTINATION lib/sysusers.d RENAME agentd.conf)
install_filled(tmpfiles.conf.in lib/tmpfiles.d agentd.conf)
install(FILES share/service.conf share/workspace.conf DESTINATION ${CMAKE_INSTALL_DATADIR}/agentd)
install_filled(share/apparmor.in ${CMAKE_INSTALL_DATADIR}/agentd apparmor)
install_filled(agentd-add-workspace.in ${CMAKE_INSTALL_SBINDIR} agentd-add-workspace PERMISSIONS
	OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)

foreach(program agentctl agentd toolworker)
	install(FILES completion.bash RENAME ${program}
		DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
endforeach()

include(debian/package.cmake)
