# Picks the math library of GPU kernels. Include it after llvm.cmake.

set(ACCSH_DEVICE_MATH auto CACHE STRING "The math library of GPU kernels: auto, libdevice or libclc")
set_property(CACHE ACCSH_DEVICE_MATH PROPERTY STRINGS auto libdevice libclc)

# libclc has every function for every vector width. Keeping only what C needs makes it far quicker to open.
function(accsh_trim_libclc whole trimmed)
  set(unary acos acosh asin asinh atan atanh cbrt cos cosh erf erfc exp exp10 exp2 expm1 ilogb lgamma log log10
            log1p log2 logb sin sinh tan tanh tgamma)
  set(binary atan2 fdim fmod hypot nextafter pow remainder)
  set(symbols _Z5ldexpfi _Z5ldexpdi)
  foreach(name IN LISTS unary binary)
    string(LENGTH ${name} length)
    foreach(type f d)
      if(name IN_LIST binary)
        string(REPEAT ${type} 2 type)
      endif()
      list(APPEND symbols _Z${length}${name}${type})
    endforeach()
  endforeach()
  list(JOIN symbols , symbols)
  # Version 19 marks its functions as ones to drop where unused. To extract all of them takes that mark away.
  add_custom_command(OUTPUT ${trimmed} DEPENDS ${whole} VERBATIM
                     COMMAND ${ACCSH_LLVM_TOOLS}/llvm-extract --delete ${whole} -o ${trimmed}
                     COMMAND ${ACCSH_LLVM_TOOLS}/opt -passes=internalize,globaldce
                             -internalize-public-api-list=${symbols} ${trimmed} -o ${trimmed})
endfunction()

# Tells `source` which bitcode to embed.
function(accsh_embed_device_math source)
  find_file(ACCSH_LIBDEVICE libdevice.10.bc
            HINTS ${CUDAToolkit_ROOT} ENV CUDA_HOME ENV CUDA_PATH
            PATHS /usr/local/cuda /opt/cuda /usr/lib/cuda /usr/lib/nvidia-cuda-toolkit
            PATH_SUFFIXES nvvm/libdevice libdevice)
  if(ACCSH_DEVICE_MATH STREQUAL libdevice AND NOT ACCSH_LIBDEVICE)
    message(FATAL_ERROR "No CUDA toolkit has libdevice.10.bc; set CUDAToolkit_ROOT, or ACCSH_DEVICE_MATH to libclc")
  endif()

  if(ACCSH_LIBDEVICE AND NOT ACCSH_DEVICE_MATH STREQUAL libclc)
    set(is_libdevice true)
    set(bitcode ${ACCSH_LIBDEVICE})
  else()
    find_file(ACCSH_LIBCLC nvptx64--.bc PATHS /usr/lib/clc /usr/share/clc /usr/lib64/clc)
    if(NOT ACCSH_LIBCLC)
      message(FATAL_ERROR "GPU kernels need a math library; install libclc-${ACCSH_LLVM_MAJOR} or a CUDA toolkit")
    endif()
    set(is_libdevice false)
    set(bitcode ${CMAKE_CURRENT_BINARY_DIR}/libclc.bc)
    accsh_trim_libclc(${ACCSH_LIBCLC} ${bitcode})
  endif()

  set(ACCSH_EMBEDS_LIBDEVICE ${is_libdevice} CACHE INTERNAL "")
  set_source_files_properties(${source} PROPERTIES
    OBJECT_DEPENDS ${bitcode}
    SKIP_PRECOMPILE_HEADERS ON
    COMPILE_DEFINITIONS "ACCSH_DEVICE_MATH_FILE=\"${bitcode}\";ACCSH_DEVICE_MATH_IS_LIBDEVICE=${is_libdevice}")
endfunction()
