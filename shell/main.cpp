#include "shell/shell.hpp"

int main(int argc, char** argv) { return accsh::shell::run_command(argc, argv); }
