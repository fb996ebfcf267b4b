accsh_stage(engine accsh_sema accsh_plan accsh_stdlib accsh_interp accsh_check accsh_jit)

find_path(ACCSH_NVTX nvtx3/nvToolsExt.h HINTS ${CUDAToolkit_ROOT} ENV CUDA_HOME ENV CUDA_PATH
          PATHS /usr/local/cuda /opt/cuda PATH_SUFFIXES include DOC "The folder that has the NVTX 3 headers")
if(ACCSH_NVTX)
  set_source_files_properties(nvtx.cpp PROPERTIES
    COMPILE_DEFINITIONS ACCSH_HAS_NVTX COMPILE_OPTIONS "-isystem;${ACCSH_NVTX}")
endif()

# `:help NAME` quotes the manual.
set(library_page ${PROJECT_SOURCE_DIR}/docs/library.md)
set_source_files_properties(help.cpp PROPERTIES
  COMPILE_DEFINITIONS ACCSH_LIBRARY_PAGE="${library_page}" OBJECT_DEPENDS ${library_page})
