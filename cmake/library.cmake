# libaccsh, which applications link as accsh::accsh. It holds every stage and LLVM, and shows only the API.

add_library(accsh_library SHARED $<TARGET_OBJECTS:accsh_engine>)
add_library(accsh::accsh ALIAS accsh_library)
target_link_libraries(accsh_library PRIVATE accsh_engine)
target_compile_features(accsh_library INTERFACE cxx_std_20)

file(GLOB public_headers CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/include/accsh/*)
target_sources(accsh_library INTERFACE FILE_SET HEADERS BASE_DIRS ${PROJECT_SOURCE_DIR}/include FILES ${public_headers})

set(exports ${CMAKE_CURRENT_LIST_DIR}/exports.map)
target_link_options(accsh_library PRIVATE LINKER:--version-script=${exports}
                    $<$<NOT:$<BOOL:${ACCSH_SANITIZE}>>:LINKER:--no-undefined>)

# Until 1.0, each minor release may change the binary interface.
set_target_properties(accsh_library PROPERTIES
  OUTPUT_NAME accsh
  EXPORT_NAME accsh
  VERSION ${PROJECT_VERSION}
  SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR}
  LINK_DEPENDS ${exports})
