# Writes the man page to OUTPUT. Its options are those of `ACCSH --help`, so that the two cannot differ.

execute_process(COMMAND ${ACCSH} --help OUTPUT_VARIABLE help COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCH "(\n +[^\n]+)+" OPTIONS "${help}")
# An option and its text are parted by a run of blanks, which may hold a line's end.
string(REGEX REPLACE "\n  (-([^ \n]| [^ \n])*)[ \n]+" "\n.TP\n.B \\1\n" OPTIONS "${OPTIONS}")
string(REPLACE "-" "\\-" OPTIONS "${OPTIONS}")
string(STRIP "${OPTIONS}" OPTIONS)
configure_file(${CMAKE_CURRENT_LIST_DIR}/accsh.1.in ${OUTPUT} @ONLY)
file(TOUCH ${OUTPUT})
