// accsh-simt: the accsh command, with the emulator for its GPU.
#include "shell/shell.hpp"
#include "tests/simt/emulator.hpp"

int main(int argc, char** argv) { return accsh::shell::run_command(argc, argv, &accsh::simt::driver()); }
