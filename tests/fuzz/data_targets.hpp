// The fuzz targets for the readers of data files.
#pragma once

#include <string>

namespace accsh::fuzz {

void read_npy(const std::string& bytes);
void read_csv(const std::string& bytes);

}  // namespace accsh::fuzz
