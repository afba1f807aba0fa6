# `cpack`, in the build folder, makes the .deb.
set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The agentd project")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "LLM agent whose tools run in a jail")
set(CPACK_PACKAGE_DESCRIPTION "\
An unprivileged daemon talks to the model, and another runs each tool call
behind namespaces, Landlock and seccomp, and writes it to an audit log.
It serves terminals, editors (ACP) and other agents (MCP), for one user or
as a system service.")
set(CPACK_SET_DESTDIR ON) # so that the units name /usr, not the staging folder
set(CPACK_INSTALL_PREFIX /usr)
set(CPACK_STRIP_FILES ON)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
	OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# The units reload with kill, from procps.
set(CPACK_DEBIAN_PACKAGE_DEPENDS "ca-certificates, procps, systemd (>= 252)")
# `agentctl demo` compiles a C program.
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "acl, gcc | c-compiler, libc6-dev | libc-dev, git")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "bash-completion, openssh-client, socat")
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
foreach(script postinst prerm postrm)
	list(APPEND CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${CMAKE_CURRENT_LIST_DIR}/${script})
endforeach()

include(CPack)
