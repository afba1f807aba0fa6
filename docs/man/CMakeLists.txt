# agentd.conf(5) takes its keys from the manual's tables.
set(inputs keys.awk ../configuration.md agentd.conf.5.in)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${inputs})
execute_process(COMMAND awk -f ${inputs} WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
	OUTPUT_FILE ${CMAKE_CURRENT_BINARY_DIR}/agentd.conf.5 COMMAND_ERROR_IS_FATAL ANY)

install(FILES agentctl.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/agentd.conf.5 DESTINATION ${CMAKE_INSTALL_MANDIR}/man5)
install(FILES agentd.8 agentd-add-workspace.8 toolworker.8 DESTINATION ${CMAKE_INSTALL_MANDIR}/man8)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs/ DESTINATION ${CMAKE_INSTALL_DOCDIR}
	FILES_MATCHING PATTERN *.md PATTERN man EXCLUDE)
install(FILES ${PROJECT_SOURCE_DIR}/LICENSE DESTINATION ${CMAKE_INSTALL_DOCDIR} RENAME copyright)
