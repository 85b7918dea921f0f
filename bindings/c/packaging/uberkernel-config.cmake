# Defines the target uberkernel::uberkernel, which links OpenCL after itself.

include(CMakeFindDependencyMacro)
find_dependency(OpenCL)

if(NOT TARGET uberkernel::uberkernel)
  get_filename_component(_uberkernel_prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
  add_library(uberkernel::uberkernel SHARED IMPORTED)
  set_target_properties(uberkernel::uberkernel PROPERTIES
    IMPORTED_LOCATION "${_uberkernel_prefix}/lib/libuberkernel.so"
    IMPORTED_SONAME libuberkernel.so
    INTERFACE_INCLUDE_DIRECTORIES "${_uberkernel_prefix}/include"
    INTERFACE_LINK_LIBRARIES OpenCL::OpenCL)
  unset(_uberkernel_prefix)
endif()
