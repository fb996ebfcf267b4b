accsh_stage(stdlib accsh_ir accsh_runtime)

# Pictures. The libraries of stb are headers, and the font is embedded, so they add nothing to ship.
find_package(ZLIB REQUIRED)
find_path(ACCSH_STB stb/stb_truetype.h REQUIRED)
find_file(ACCSH_FONT DejaVuSans.ttf PATHS /usr/share/fonts PATH_SUFFIXES truetype/dejavu dejavu TTF REQUIRED)
target_include_directories(accsh_stdlib SYSTEM PRIVATE ${ACCSH_STB})
target_link_libraries(accsh_stdlib PRIVATE ZLIB::ZLIB)
set_source_files_properties(picture/font.cpp PROPERTIES
  COMPILE_DEFINITIONS ACCSH_FONT_FILE="${ACCSH_FONT}" OBJECT_DEPENDS ${ACCSH_FONT})

find_library(ACCSH_STATIC_ffi libffi_pic.a REQUIRED)
target_link_libraries(accsh_stdlib PRIVATE ${ACCSH_STATIC_ffi} ${CMAKE_DL_LIBS})
