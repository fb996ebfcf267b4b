// OpenACC's `acc_device_t`, for the directives that name its values and the library that takes them.
#pragma once

#include <array>
#include <string_view>
#include <utility>

namespace accsh {

enum DeviceType : signed char {
  type_current = -1,
  type_none,
  type_default,
  type_host,
  type_not_host = 4,
  type_nvidia,
  type_radeon = 8,
};

/// Each enumerator's name, without its `acc_device_`.
constexpr std::array<std::pair<std::string_view, DeviceType>, 8> device_types{{
    {"current", type_current},
    {"none", type_none},
    {"default", type_default},
    {"host", type_host},
    {"multicore", type_host},
    {"not_host", type_not_host},
    {"nvidia", type_nvidia},
    {"radeon", type_radeon},
}};

}  // namespace accsh
