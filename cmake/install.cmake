# What `cmake --install` gives, and the packages that `cpack` makes of it. All of it can be moved elsewhere.

include(GNUInstallDirs)
include(CMakePackageConfigHelpers)
set(packaging ${PROJECT_SOURCE_DIR}/packaging)
set(made ${PROJECT_BINARY_DIR}/packaging)

install(TARGETS accsh)
install(PROGRAMS $<TARGET_FILE_DIR:accsh>/accsh-cc TYPE BIN)
install(TARGETS accsh_library EXPORT accsh LIBRARY FILE_SET HEADERS)
install(FILES ${packaging}/accsh.h TYPE INCLUDE)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/accsh)
install(EXPORT accsh NAMESPACE accsh:: FILE accshConfig.cmake DESTINATION ${package_folder})
write_basic_package_version_file(${made}/accshConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${made}/accshConfigVersion.cmake DESTINATION ${package_folder})

file(RELATIVE_PATH headers_from_library ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(${packaging}/accsh.pc.in ${made}/accsh.pc @ONLY)
install(FILES ${made}/accsh.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

add_custom_command(OUTPUT ${made}/accsh.1 VERBATIM
                   DEPENDS accsh ${packaging}/accsh.1.in ${packaging}/man_page.cmake
                   COMMAND ${CMAKE_COMMAND} -DACCSH=$<TARGET_FILE:accsh> -DVERSION=${PROJECT_VERSION}
                           -DOUTPUT=${made}/accsh.1 -P ${packaging}/man_page.cmake)
add_custom_target(accsh_man_page ALL DEPENDS ${made}/accsh.1)
install(FILES ${made}/accsh.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES ${packaging}/accsh.bash DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions RENAME accsh)

install(FILES README.md CHANGELOG.md LICENSE ${packaging}/NOTICE TYPE DOC)
install(DIRECTORY docs samples TYPE DOC)
foreach(part llvm-${ACCSH_LLVM_MAJOR}-dev libfmt-dev tao-pegtl-dev libcli11-dev nlohmann-json3-dev
             libedit-dev libncurses-dev libbsd-dev libmd-dev libffi-dev libstb-dev fonts-dejavu-core)
  install(FILES /usr/share/doc/${part}/copyright DESTINATION ${CMAKE_INSTALL_DOCDIR}/licenses RENAME ${part} OPTIONAL)
endforeach()
if(ACCSH_EMBEDS_LIBDEVICE)
  install(FILES ${packaging}/NOTICE-NVIDIA TYPE DOC)
endif()

set(CPACK_GENERATOR TGZ DEB)
set(CPACK_PACKAGE_FILE_NAME accsh-${PROJECT_VERSION}-linux-x86_64)
set(CPACK_PACKAGE_CONTACT "The accsh project")
set(CPACK_PACKAGE_DESCRIPTION "A command, a REPL and a C++ library that run C with OpenACC directives at once on an
NVIDIA GPU, on all CPU cores or in an interpreter, with every access checked. They need no compiler and no
CUDA toolkit.")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
include(CPack)
