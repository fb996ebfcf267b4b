#include "cc/driver.hpp"
#include "shell/shell.hpp"

int main(int argc, char** argv) {
  return accsh::cc::is_called() ? accsh::cc::run_driver(argc, argv) : accsh::shell::run_command(argc, argv);
}
