# Defines LLVMDemangle::LLVMDemangle: LLVM's demangler, a small static library that needs nothing
# else of LLVM. LLVM's own package file would want a C compiler, zlib, libffi and more.
file(GLOB prefixes /usr/lib/llvm-* /usr/lib64/llvm*)
list(SORT prefixes COMPARE NATURAL ORDER DESCENDING)
find_library(LLVMDemangle_LIBRARY libLLVMDemangle.a PATHS ${prefixes} PATH_SUFFIXES lib lib64)
if(LLVMDemangle_LIBRARY)
  # Only the headers beside the library are sure to be of its version.
  cmake_path(GET LLVMDemangle_LIBRARY PARENT_PATH folder)
  find_path(LLVMDemangle_INCLUDE_DIR llvm/Demangle/ItaniumDemangle.h
    PATHS ${folder}/../include NO_DEFAULT_PATH)
endif()
include(FindPackageHandleStandardArgs)
find_package_handle_standard_args(LLVMDemangle
  REQUIRED_VARS LLVMDemangle_LIBRARY LLVMDemangle_INCLUDE_DIR)
if(LLVMDemangle_FOUND AND NOT TARGET LLVMDemangle::LLVMDemangle)
  add_library(LLVMDemangle::LLVMDemangle STATIC IMPORTED)
  set_target_properties(LLVMDemangle::LLVMDemangle PROPERTIES
    IMPORTED_LOCATION ${LLVMDemangle_LIBRARY}
    INTERFACE_INCLUDE_DIRECTORIES ${LLVMDemangle_INCLUDE_DIR})
endif()
